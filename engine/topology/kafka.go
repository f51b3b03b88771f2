package topology

// Kafka is the topic that a source reads.
type Kafka struct {
	Connector
	Topic string
	// Start is earliest or latest, or empty for the default.
	Start string
}

func (k *Kafka) form() Form {
	return k.Connector.form("The server's connection to the brokers.",
		Required("topic", "The topic to read. Its values are JSON.", FreeText(&k.Topic)),
		Optional("start", "Where to begin in the partitions that the topic has at first.", OneOf(&k.Start, "earliest", "latest")),
	)
}
