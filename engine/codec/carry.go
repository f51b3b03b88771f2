package codec

// Carry is what the earlier pieces of a file have shown, and the later ones are read by. The zero value is the start of a
// file. It is stored as JSON, so never change the meaning of a key. It has no text of any tuple.
type Carry struct {
	// DecimalMark is "." or ",", once a cell has shown which the file uses.
	DecimalMark string `json:"decimal_mark,omitempty"`
}
