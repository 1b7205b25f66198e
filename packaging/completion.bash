# shellcheck shell=bash
# bash completion for mcp-gateway.

_mcp_gateway() {
  local current=$2 previous=$3 command='' word words
  local commands='serve check tools call status doctor import install uninstall login logout token lock service'
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ -z $command && " $commands " == *" $word "* ]] && command=$word
  done

  case $previous in
    --config | --profile | --url | --client | --http) return ;; # file names, by default
    --scope) words='user project' ;;
    install | uninstall) [[ $command == service ]] || words='claude-code claude-desktop cursor vscode codex gemini windsurf antigravity' ;;
    service) words='install uninstall print' ;;
  esac
  if [[ -z ${words:-} || $current == -* ]]; then
    case $command in
      '') words="$commands --version --profile" ;;
      serve) words='--http --require-token --profile' ;;
      check | status | doctor) words='--json' ;;
      tools) words='--json --all --profile' ;;
      call) words='--json --profile' ;;
      install) words='--scope --replace --url --dry-run' ;;
      login | logout) words='--client' ;;
      token) words='--json --dry-run' ;;
      *) words='--dry-run' ;;
    esac
    words+=' --config --help'
    [[ $command == import && $current != -* ]] && return
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _mcp_gateway mcp-gateway
