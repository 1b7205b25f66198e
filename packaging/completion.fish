# fish completion for mcp-gateway.

function __mcp_gateway_for
    complete -c mcp-gateway -n "__fish_seen_subcommand_from $argv[1]" $argv[2..]
end

complete -c mcp-gateway -f
complete -c mcp-gateway -l config -r -F -d 'The config file'
complete -c mcp-gateway -l profile -x -d 'Only what this profile admits'
complete -c mcp-gateway -l help -d 'Show help'
complete -c mcp-gateway -n __fish_use_subcommand \
    -a 'serve check tools call status doctor import install uninstall login logout token lock service'

__mcp_gateway_for serve -l http -d 'Serve over HTTP'
__mcp_gateway_for serve -l require-token -d 'Never run open'
__mcp_gateway_for 'check tools call status doctor token' -l json -d 'Print JSON'
__mcp_gateway_for 'import install uninstall token lock service' -l dry-run -d 'Show the change, and make none'
__mcp_gateway_for tools -l all -d 'Add hidden tools'
__mcp_gateway_for import -F
__mcp_gateway_for 'install uninstall; and not __fish_seen_subcommand_from service' \
    -a 'claude-code claude-desktop cursor vscode codex gemini windsurf antigravity'
__mcp_gateway_for install -l scope -x -a 'user project'
__mcp_gateway_for install -l replace -d 'Remove the entries that it serves'
__mcp_gateway_for install -l url -x -d 'Use a resident gateway'
__mcp_gateway_for 'login logout' -l client -x -d 'For this client'
__mcp_gateway_for service -a 'install uninstall print'

functions --erase __mcp_gateway_for
