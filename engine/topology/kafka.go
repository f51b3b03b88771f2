package topology

import (
	"math"
	"regexp"
)

// Kafka is the topic that a source reads.
type Kafka struct {
	Connector
	Topic string
	// Start is earliest or latest, or empty for earliest.
	Start string
	// SkipLost is a count that the user raises to go on past records which the brokers no longer have. It is not a switch,
	// since one that was left on would pass over the next loss in silence.
	SkipLost int
}

// topicName is what Kafka allows.
var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

func (k *Kafka) form() Form {
	topic := FreeText(&k.Topic).Then(func(r *Reader, v *Value) {
		if !topicName.MatchString(k.Topic) {
			r.Report(v, "%s is not the name of a topic, which has up to 249 letters, digits, dots, _ and -", v)
		}
	})
	return k.Connector.form("The server's connection to the brokers.",
		Required("topic", "The topic to read. Its values are JSON.", topic),
		Optional("start", "Where to begin in the partitions that the topic has at first. The default is earliest.", OneOf(&k.Start, "earliest", "latest")),
		Optional("skip_lost", "Raise this by one to go on, once, past records that the brokers no longer have.", Count(&k.SkipLost, math.MaxInt32)),
	)
}
