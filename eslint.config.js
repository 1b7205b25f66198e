import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build*/", ".cache/"] },
  js.configs.recommended,
  { ignores: ["front/page/*.js"], languageOptions: { globals: globals.node } },
  { files: ["front/page/*.js"], languageOptions: { globals: globals.browser } },
];
