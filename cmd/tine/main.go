// Command tine is a stream processor that keeps its log and its state in Postgres.
package main

import "github.com/tine-stream/tine/cmd/tine/app"

func main() {
	app.Main(app.Options{})
}
