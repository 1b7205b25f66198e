# From the project's root: docker build -f deploy/Dockerfile -t mcp-gateway .
FROM debian:12 AS build
WORKDIR /src
COPY scripts/install-packages scripts/
RUN scripts/install-packages
COPY . .
RUN cmake -S . -B build && cmake --build build --parallel "$(nproc)" --target mcp-gateway add-server
# The packages of the libraries that the programs link to.
RUN ldd build/mcp-gateway build/add-server | awk '/=>/ { print "*/" $1 }' | xargs dpkg-query --search \
    | cut -d: -f1 | sort -u >libraries

FROM debian:12-slim
COPY --from=build /src/libraries /tmp/
RUN apt-get update \
    && xargs apt-get install -y --no-install-recommends ca-certificates </tmp/libraries \
    && rm -rf /tmp/libraries /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 gateway
COPY --from=build /src/build/mcp-gateway /src/build/add-server /usr/local/bin/
USER 10001
WORKDIR /home/gateway
ENV MCP_GATEWAY_CONFIG=/etc/mcp-gateway/gateway.toml
EXPOSE 8627 9627
ENTRYPOINT ["mcp-gateway"]
CMD ["serve", "--http"]
