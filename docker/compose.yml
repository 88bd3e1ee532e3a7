# One throwaway node of each supported engine, on loopback and without security: for tests only.
x-node: &node
  ulimits:
    nofile: 65536
  mem_limit: 2g

x-elasticsearch: &elasticsearch
  discovery.type: single-node
  xpack.security.enabled: "false"
  cluster.routing.allocation.disk.threshold_enabled: "false"
  ES_JAVA_OPTS: -Xms1g -Xmx1g

x-opensearch: &opensearch
  discovery.type: single-node
  DISABLE_SECURITY_PLUGIN: "true"
  DISABLE_INSTALL_DEMO_CONFIG: "true"
  cluster.routing.allocation.disk.threshold_enabled: "false"
  OPENSEARCH_JAVA_OPTS: -Xms1g -Xmx1g

services:
  elasticsearch8:
    <<: *node
    image: elasticsearch:8.19.3
    environment: *elasticsearch
    ports: ["127.0.0.1:9208:9200"]
  elasticsearch9:
    <<: *node
    image: elasticsearch:9.5.0
    environment: *elasticsearch
    ports: ["127.0.0.1:9209:9200"]
  opensearch2:
    <<: *node
    image: opensearchproject/opensearch:2.19.1
    environment: *opensearch
    ports: ["127.0.0.1:9202:9200"]
  opensearch3:
    <<: *node
    image: opensearchproject/opensearch:3.5.0
    environment: *opensearch
    ports: ["127.0.0.1:9203:9200"]
