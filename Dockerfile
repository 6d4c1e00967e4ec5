# The image is one static binary and the empty folders that volumes are mounted on, and runs as an ordinary user.
#
#   docker build -t jamboree .                     builds from source
#   docker build -t jamboree --target prebuilt .   packages deploy/jam, and pulls no base image
#
# To make deploy/jam: cargo rustc --release --bin jam -- -C target-feature=+crt-static && cp target/release/jam deploy/
# Then run packaging/certificates: S3 and PostgreSQL over TLS need them.

FROM scratch AS base
COPY --chown=65532:65532 deploy/root/ /
USER 65532:65532
ENV PATH=/bin
EXPOSE 7700 7701
ENTRYPOINT ["jam"]

# Before `build`, since Docker's older builder runs every stage that precedes its target. The pattern lets that builder
# pass through here when there is no deploy/jam.
FROM base AS prebuilt
COPY deploy/root/tmp/.keep deploy/ja[m] /bin/
COPY deploy/root/tmp/.keep deploy/ca-certificates.cr[t] /etc/ssl/certs/

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo rustc --locked --release --bin jam -- -C target-feature=+crt-static

FROM base AS release
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/release/jam /bin/jam
