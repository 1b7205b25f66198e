#compdef mcp-gateway

local -a common commands
local apps='(claude-code claude-desktop cursor vscode codex gemini windsurf antigravity)'
local json='--json[print JSON]' dry='--dry-run[show the change, and make none]'
local profile='--profile[only what this profile admits]:profile:'
local state line
common=('--config[the config file]:file:_files' '--help[show help]')
commands=(
  'serve:speak MCP on stdio or HTTP' 'check:validate the config' 'tools:list the merged tools' 'call:call one tool'
  'status:show the running gateways' 'doctor:say why a server does not connect' 'import:read the configs of apps'
  'install:add the gateway to an app' 'uninstall:take it out again' 'login:log in to a server' 'logout:forget a login'
  'token:make a client' 'lock:pin tool definitions' 'service:run as a systemd user unit'
)

_arguments -C $common $profile '--version[show the version]' '1:command:->command' '*::argument:->argument'
case $state in
  command) _describe command commands ;;
  argument)
    case $line[1] in
      serve) _arguments $common $profile '--http[serve over HTTP]::address:' '--require-token[never run open]' ;;
      check | status) _arguments $common $json ;;
      tools) _arguments $common $json $profile '--all[add hidden tools]' ;;
      call) _arguments $common $json $profile '1:tool:' '2:arguments:' ;;
      doctor) _arguments $common $json '1:server:' ;;
      import) _arguments $common $dry '*:file:_files' ;;
      install) _arguments $common $dry "1:app:$apps" '--scope[where]:scope:(user project)' \
        '--replace[remove the entries that it serves]' '--url[use a resident gateway]:url:' ;;
      uninstall) _arguments $common $dry "1:app:$apps" ;;
      login | logout) _arguments $common '1:server:' '--client[for this client]:client:' ;;
      token) _arguments $common $json $dry '1:client:' ;;
      lock) _arguments $common $dry ;;
      service) _arguments $common $dry '1:action:(install uninstall print)' ;;
    esac
    ;;
esac
