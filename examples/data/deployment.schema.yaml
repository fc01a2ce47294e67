# The fields that a Deployment cannot do without.
type: object
required: [apiVersion, kind, metadata, spec]
properties:
  apiVersion: { const: apps/v1 }
  kind: { const: Deployment }
  metadata: { type: object, required: [name] }
  spec:
    type: object
    required: [selector, template]
    properties:
      replicas: { type: integer, minimum: 0 }
      selector: { type: object, required: [matchLabels] }
      template:
        type: object
        required: [metadata, spec]
        properties:
          metadata: { type: object, required: [labels] }
          spec:
            type: object
            required: [containers]
            properties:
              containers: { type: array, minItems: 1, items: { required: [name, image] } }
