apiVersion: v1
kind: Service
metadata:
  name: berth
  labels: {app.kubernetes.io/name: berth}
spec:
  selector: {app.kubernetes.io/name: berth}
  ports:
  - {name: http, port: 80, targetPort: http}
  - {name: metrics, port: 9253, targetPort: metrics}
