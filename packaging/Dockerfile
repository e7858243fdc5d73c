# The official Redis or Valkey image with the module. From the top of the checkout:
#
#   docker build --file packaging/Dockerfile --build-arg SERVER_IMAGE=valkey/valkey:8.0 --tag hfe .

# The server's image needs a glibc at least as new as this one's, so it cannot be an Alpine variant.
ARG RUST_IMAGE=rust:1.100-bookworm
ARG SERVER_IMAGE=redis:7.2

FROM $RUST_IMAGE AS build
WORKDIR /src
# A layer of its own, so that a change of the code does not install libclang again.
COPY scripts/build-tools scripts/lib.sh scripts/
RUN scripts/build-tools
COPY . .
RUN make install PREFIX=/usr DESTDIR=/staged

FROM $SERVER_IMAGE
COPY --from=build /staged/usr/ /usr/
# The base's entry point puts its own server before arguments that start with a dash.
CMD ["--loadmodule", "/usr/lib/hfe/libhfe.so"]
