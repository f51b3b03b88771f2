package wire

// Draft is a first topology for a file.
type Draft struct {
	// The topology, in YAML. Its one source, events, takes the file.
	Document string `json:"document"`
	// The format in which to push the file.
	Format string `json:"format" enums:"json,csv,text"`
	// The file's first tuples in that format, as UTF-8, for a dry run.
	Sample string `json:"sample"`
	// Which columns could not be read and why, and what was assumed.
	Notes []string `json:"notes"`
}
