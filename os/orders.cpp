#include "os/orders.hpp"

#include <sstream>

namespace os {
namespace {

// Each record is a tag, a value and a NUL, the one byte that no path, argument or variable can hold.
enum class Tag : char {
  program = 'p',
  argument = 'a',
  variable = 'v',
  folder = 'f',
  keep_descendants = 'k',
  only_clean_up = 'c',
  descriptor_limit = 'l',
  id_file = 'i',
  owns_folder = 'o',
  engine = 'e',
};

}  // namespace

std::string encode(const Orders& orders) {
  std::string bytes;
  const auto put = [&](Tag tag, const std::string& value = {}) {
    if (value.find('\0') != std::string::npos) {
      throw std::system_error{EINVAL, std::generic_category(), "an argument or variable holds a NUL"};
    }
    bytes.append(1, static_cast<char>(tag)).append(value).append(1, '\0');
  };
  put(Tag::program, orders.command.program);
  put(Tag::folder, orders.command.folder);
  put(Tag::descriptor_limit, std::to_string(orders.descriptor_limit));
  for (const auto& argument : orders.command.arguments) put(Tag::argument, argument);
  for (const auto& [name, value] : orders.command.environment)
    put(Tag::variable, std::string{name} + '=' += value);
  if (orders.keep_descendants) put(Tag::keep_descendants);
  if (orders.only_clean_up) put(Tag::only_clean_up);
  if (orders.container) {
    put(Tag::id_file, orders.container->id_file);
    if (orders.container->owns_folder) put(Tag::owns_folder);
    for (const auto& word : orders.container->engine) put(Tag::engine, word);
  }
  return bytes;
}

Orders decode_orders(std::string_view bytes) {
  Orders orders;
  std::istringstream records{std::string{bytes}};
  for (std::string record; std::getline(records, record, '\0');) {
    const auto value = record.substr(1);
    switch (static_cast<Tag>(record[0])) {
      case Tag::program: orders.command.program = value; break;
      case Tag::argument: orders.command.arguments.push_back(value); break;
      case Tag::variable:
        orders.command.environment.emplace(value.substr(0, value.find('=')),
                                           value.substr(value.find('=') + 1));
        break;
      case Tag::folder: orders.command.folder = value; break;
      case Tag::keep_descendants: orders.keep_descendants = true; break;
      case Tag::only_clean_up: orders.only_clean_up = true; break;
      case Tag::descriptor_limit: orders.descriptor_limit = std::stoul(value); break;
      case Tag::id_file: orders.container.emplace().id_file = value; break;
      case Tag::owns_folder: orders.container.value().owns_folder = true; break;
      case Tag::engine: orders.container.value().engine.push_back(value); break;
    }
  }
  return orders;
}

}  // namespace os
