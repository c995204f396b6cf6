# PyPI's Linux wheels of torch bring their own CUDA libraries, so the host needs only the NVIDIA driver.
ARG BASE=docker.io/library/python:3.14-slim-trixie

FROM ${BASE} AS build
ARG EXTRAS=cluster,cuda,fad
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY core core
COPY cmd cmd
RUN python3 -m venv /opt/pinna && /opt/pinna/bin/pip install --no-cache-dir ".[${EXTRAS}]"

FROM ${BASE}
ARG BLENDER=yes
COPY --from=build /opt/pinna /opt/pinna
# Blender's module needs Python 3.13, which is Debian 13's own, and links against these even when it shows no window.
RUN if [ "${BLENDER}" = yes ]; then \
        apt-get update -qq && apt-get install -y -qq --no-install-recommends python3.13-venv \
            libgl1 libsm6 libxext6 libxfixes3 libxi6 libxkbcommon0 libxrender1 libxt6 && rm -rf /var/lib/apt/lists/* && \
        /usr/bin/python3.13 -m venv /opt/pinna/blender && /opt/pinna/blender/bin/pip install --no-cache-dir 'bpy>=5.3'; \
    fi
RUN useradd --create-home --uid 1000 pinna && install -d -o pinna /data
# The caches lie where any user may write, since `--user` often replaces the image's own.
ENV PATH=/opt/pinna/bin:$PATH NUMBA_CACHE_DIR=/tmp/numba MPLCONFIGDIR=/tmp/matplotlib HF_HOME=/tmp/huggingface USER=pinna \
    NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER pinna
WORKDIR /data
ENTRYPOINT ["pinna"]
CMD ["--help"]
