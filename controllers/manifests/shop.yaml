# A small shop: three storefronts, one cache and a gateway that takes a port on its node.
apiVersion: v1
kind: ConfigMap
metadata:
  name: storefront
data:
  CURRENCY: EUR
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
spec:
  replicas: 3
  selector:
    matchLabels: {app: storefront}
  template:
    metadata:
      labels: {app: storefront}
    spec:
      containers:
        - name: web
          image: example.com/shop/storefront:1
          envFrom:
            - configMapRef: {name: storefront}
          ports:
            - containerPort: 8080
          resources:
            requests: {cpu: 500m, memory: 256Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: storefront
spec:
  selector: {app: storefront}
  ports:
    - port: 80
      targetPort: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cache
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: cache}
  template:
    metadata:
      labels: {app: cache}
    spec:
      containers:
        - name: cache
          image: example.com/shop/cache:1
          resources:
            requests: {cpu: "1", memory: 2Gi}
---
apiVersion: v1
kind: ReplicationController
metadata:
  name: gateway
spec:
  replicas: 2
  selector: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
    spec:
      containers:
        - name: proxy
          image: example.com/shop/gateway:1
          ports:
            - containerPort: 8443
              hostPort: 443
          resources:
            requests: {cpu: 250m, memory: 128Mi}
