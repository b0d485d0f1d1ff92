# Helm 4 runs a post-renderer only as a plugin: helm plugin install config/topolvm-swap
apiVersion: v1
type: postrenderer/v1
name: berth-topolvm-swap
version: 0.3.0
runtime: subprocess
runtimeConfig:
  platformCommand:
  - command: ${HELM_PLUGIN_DIR}/post-render
