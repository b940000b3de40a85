# yaml-language-server: $schema=../namespaces.schema.json
search:
  profile: service
  labels: { team: discovery }
  gates:
    default: { pods: { app: search-api }, ports: [8080] }
storefront:
  profile: service
  labels: { team: web }
  joins: [payments, search]
