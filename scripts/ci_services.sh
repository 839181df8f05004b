# shellcheck shell=bash
# Source this file to get a Temporal dev server and a PostgreSQL on free loopback ports, until the shell exits.
# It exports STEPWIRE_TEST_TEMPORAL and STEPWIRE_TEST_DATABASE, without which their tests are skipped.
# What is missing is installed: PostgreSQL from Debian (as root), and Temporal from conda-forge with micromamba.

services_folder=$(mktemp -d)

free_port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# PostgreSQL refuses to run as root.
as_postgres() {
    if [ "$(id -u)" = 0 ]; then (cd / && runuser -u postgres -- "$@"); else "$@"; fi
}

start_postgres() {
    local data="$services_folder/postgres" port password
    if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
        apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y postgresql >/dev/null || return
    fi
    postgres_programs=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
    port=$(free_port)
    password=$(python3 -c 'import secrets; print(secrets.token_hex())')
    (umask 077 && mkdir "$data" && echo "$password" >"$data/password") || return
    if [ "$(id -u)" = 0 ]; then chmod 711 "$services_folder" && chown -R postgres "$data" || return; fi
    as_postgres "$postgres_programs/initdb" -D "$data/data" -U stepwire --pwfile "$data/password" -A scram-sha-256 \
        -E UTF8 --no-locale --no-sync >/dev/null || return
    as_postgres "$postgres_programs/pg_ctl" start -s -w -D "$data/data" -l "$data/log" \
        -o "-h 127.0.0.1 -p $port -k $data" || { cat "$data/log" >&2 && return 1; }
    export STEPWIRE_TEST_DATABASE="postgresql://stepwire:$password@127.0.0.1:$port/postgres"
}

start_temporal() {
    local program port
    if ! program=$(command -v temporal); then
        micromamba create -q -y -p "$services_folder/temporal" -c conda-forge temporalio-cli >/dev/null || return
        program="$services_folder/temporal/bin/temporal"
    fi
    port=$(free_port)
    # The dev server has one shard, which by default hands out tasks only 20 times a second.
    TEMPORAL_VERSION_CHECK_DISABLED=1 "$program" server start-dev --ip 127.0.0.1 --port "$port" --headless \
        --dynamic-config-value frontend.enableServerVersionCheck=false \
        --dynamic-config-value history.transferProcessorMaxPollRPS=1000 >"$services_folder/temporal.log" 2>&1 &
    temporal_process=$!
    for _ in $(seq 120); do
        if "$program" operator namespace describe -n default --address "127.0.0.1:$port" >/dev/null 2>&1; then
            export STEPWIRE_TEST_TEMPORAL="127.0.0.1:$port"
            return
        fi
        sleep 0.5
    done
    cat "$services_folder/temporal.log" >&2
    return 1
}

stop_services() {
    if [ -n "${temporal_process:-}" ]; then kill "$temporal_process" && wait "$temporal_process" || true; fi
    if [ -f "$services_folder/postgres/data/postmaster.pid" ]; then
        as_postgres "$postgres_programs/pg_ctl" stop -s -m immediate -D "$services_folder/postgres/data" || true
    fi
    rm -rf "$services_folder"
}

trap stop_services EXIT
start_postgres && start_temporal
