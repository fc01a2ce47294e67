# shellcheck shell=bash
# What the steps in pages.toml can call.
set -o pipefail

# Waits until a command succeeds, for as long as the newest background job lives.
await() {
  until "$@" &>/dev/null; do
    kill -0 $! || return
    sleep 0.05
  done
}

await_server() { await curl --fail "http://$ABACIST_SERVER_LISTEN/healthz"; }

serve() {
  abacist serve &>"$STAGE/server.log" &
  await_server
}

# Makes the block the config, which abacist must then take.
configure() { cp "$BLOCK" "$ABACIST_HOME/config.toml" && abacist runs list >/dev/null; }

# Runs a block of Python as a prompt would, printing each value.
interpret() {
  python3 - "$@" <<'PYTHON'
import ast, os, sys
names = {"TOKEN": os.environ["ABACIST_TOKEN"]} | {name: __import__(name) for name in sys.argv[1:]}
for statement in ast.parse(open(os.environ["BLOCK"]).read()).body:
    exec(compile(ast.Interactive([statement]), "block", "single"), names)
PYTHON
}

# Starts the server of a client's config, and lists its tools.
mcp_tools() {
  python3 - <<'PYTHON'
import json, os, subprocess
entry = json.load(open(os.environ["BLOCK"]))["mcpServers"]["abacist"]
hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "", "version": ""}}
with subprocess.Popen([entry["command"], *entry["args"]], stdin=-1, stdout=-1, text=True) as server:
    for method, params in ("initialize", hello), ("tools/list", {}):
        request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
        print(json.dumps(request), file=server.stdin, flush=True)
        reply = json.loads(server.stdout.readline())
print(*(tool["name"] for tool in reply["result"]["tools"]))
PYTHON
}

# Starts PostgreSQL with TLS, and runs each argument as the superuser `admin`.
postgres() {
  local bin as=() statement
  bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)
  # It refuses to run as root, and another user cannot enter the stage.
  [ "$(id -u)" != 0 ] || as=(setpriv --reuid 65534 --regid 65534 --clear-groups)
  cluster=$("${as[@]}" mktemp -d)
  local there=("${as[@]}" env --chdir "$cluster" "PATH=$bin:$PATH")
  trap 'kill -INT $postmaster; wait $postmaster; rm -r "$cluster"' EXIT
  "${there[@]}" initdb . --no-sync --username admin --encoding UTF8 --no-locale &>/dev/null &&
    "${there[@]}" openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
      -subj /CN=localhost -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE \
      -keyout server.key -out server.crt || return
  "${there[@]}" postgres -D . -F -l -h 127.0.0.1 -k '' &>"$STAGE/postgres.log" &
  postmaster=$!
  export PGHOST=localhost PGSSLROOTCERT=$cluster/server.crt
  await psql -U admin postgres -c '' || return
  for statement; do psql -qU admin postgres -v ON_ERROR_STOP=1 <<<"$statement" || return; done
}
