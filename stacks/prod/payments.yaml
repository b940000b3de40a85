# yaml-language-server: $schema=../namespaces.schema.json
payments:
  lifetime: long-lived
  labels: { team: payments, pod-security.kubernetes.io/enforce: restricted }
  egress: { cidrs: [203.0.113.0/24] } # the card processor
  gates:
    default: { pods: { app: payments-api }, ports: [8443] }
    postgres: { pods: { role: db }, ports: [5432] }
billing:
  lifetime: long-lived
  labels: { team: finance, pod-security.kubernetes.io/enforce: restricted }
  joins:
    - { to: payments, gate: postgres, pods: { app: invoicer } }
