# yaml-language-server: $schema=../namespaces.schema.json
search:
  lifetime: long-lived
  labels: { team: discovery }
  gates:
    default: { pods: { app: search-api }, ports: [8080] }
storefront:
  lifetime: long-lived
  labels: { team: web }
  joins: [payments, search]
