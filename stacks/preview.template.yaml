config:
  kubernetes:context: dev-eu
  nsjoin:external: [payments, search]
  nsjoin:namespaces:
    "{{name}}":
      lifetime: short-lived
      ttl: 7d
      annotations: { example.com/branch: "{{branch}}" }
      joins: [payments, search]
