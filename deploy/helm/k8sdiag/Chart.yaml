apiVersion: v2
name: k8sdiag
description: A Slack bot that says why something happened in a Kubernetes cluster, and which command fixes it
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.16.0-0"
