package topology

// Sink carries a feed to a place outside.
type Sink struct {
	// From is an output, or dead-letters.
	From    Name
	Webhook Connector
}

func (s *Sink) form() Form {
	return Object(
		Required("from", "The output to deliver, or dead-letters.", Reference(&s.From)),
		Required("webhook", "Posts the items to a URL.", s.Webhook.form("The server's connection that has the URL and the secret.")),
	).Then(func(r *Reader, v *Value) { s.Webhook.Settings = string(r.json(v)) })
}
