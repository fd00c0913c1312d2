# For HTTP mode only. Socket Mode needs no way in.
apiVersion: v1
kind: Service
metadata:
  name: hitl-slack
spec:
  selector:
    app.kubernetes.io/name: hitl-slack
  ports:
    - name: http
      port: 80
      targetPort: http
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: hitl-slack
spec:
  tls:
    - hosts: [approvals.example.com]
      secretName: hitl-slack-tls
  rules:
    - host: approvals.example.com
      http:
        paths:
          # This path alone: the port's other endpoints take no login.
          - path: /slack/events
            pathType: Exact
            backend:
              service:
                name: hitl-slack
                port:
                  name: http
