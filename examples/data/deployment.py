labels = {"app": "web"}
container = {"name": "web", "image": "nginx:1.27", "ports": [{"containerPort": 80}]}
answer = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"name": "web"},
    "spec": {
        "replicas": 3,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
    },
}
