"""Kafka topics of JSON messages, through confluent-kafka."""

from tamis.connectors.kafka.sink import KafkaSink
from tamis.connectors.kafka.source import KafkaSource

__all__ = ["KafkaSink", "KafkaSource"]
