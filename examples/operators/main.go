// Command operators is tine with three operators of its own. Run it as you would tine, and post visits.yaml.
package main

import (
	"errors"
	"net/netip"
	"net/url"

	"github.com/tine-stream/tine/cmd/tine/app"
	"github.com/tine-stream/tine/engine/operator"
)

func main() {
	var operators operator.Registry
	operators.AddFilter("outside_network", outsideNetwork)
	operators.AddFunction("split_url", func(operator.Partition, operator.Config) (operator.Function, error) {
		return splitURL, nil
	})
	operators.AddCombiner("longest", []string{"text"}, "text", func(operator.Partition) operator.Combiner {
		return longest{}
	})
	app.Main(app.Options{Operators: &operators})
}

// outsideNetwork keeps the addresses that are not in the step's network.
func outsideNetwork(_ operator.Partition, config operator.Config) (operator.Filter, error) {
	cidr, _ := config["network"].(string)
	network, err := netip.ParsePrefix(cidr)
	if err != nil {
		return nil, errors.New("config needs a network, such as 10.0.0.0/8")
	}
	return func(input operator.Tuple) (bool, error) {
		address, err := netip.ParseAddr(text(input[0]))
		return !network.Contains(address), err
	}, nil
}

// splitURL emits a URL's host and path.
func splitURL(input operator.Tuple, emit operator.Emit) error {
	parsed, err := url.Parse(text(input[0]))
	if err != nil {
		return err
	}
	emit(parsed.Hostname(), parsed.Path)
	return nil
}

// longest keeps the first of the longest texts.
type longest struct{}

func (longest) Zero() any                             { return "" }
func (longest) Init(args operator.Tuple) (any, error) { return text(args[0]), nil }

func (longest) Combine(a, b any) (any, error) {
	if len(text(b)) > len(text(a)) {
		return b, nil
	}
	return a, nil
}

// text takes null as empty.
func text(value any) string {
	s, _ := value.(string)
	return s
}
