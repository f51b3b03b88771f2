package topology

// Verify lets a push prove itself by its sender's signature.
type Verify struct {
	Connector
	Scheme string
}

func (v *Verify) form() Form {
	return v.Connector.form("The server's connection that has the secret.",
		Required("scheme", "How the sender signs.", OneOf(&v.Scheme, "stripe", "github", "standard")),
	)
}
