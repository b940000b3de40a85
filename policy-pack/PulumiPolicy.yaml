description: Keeps joins out of long-lived namespaces, in any Pulumi program
runtime:
  name: nodejs
  options:
    typescript: false
