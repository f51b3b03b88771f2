package sparksql

import (
	"fmt"
	"strings"
)

// maxRepeatedBytes is how much SQL may be spent on the further copies of one operand.
const maxRepeatedBytes = 3000

// share replaces placeholders by their operands. Copies of copies would grow exponentially, so a long operand that is
// needed several times becomes the argument of a lambda. Short ones do not, since Spark compiles no lambda to Java.
func share(template string, placeholders, operands []string) string {
	// The name differs from that of every lambda in the template, since those came from shorter ones.
	name := fmt.Sprintf("_v%d", len(template))
	var pairs, shared []string
	for i, operand := range operands {
		if (strings.Count(template, placeholders[i])-1)*len(operand) > maxRepeatedBytes {
			shared = append(shared, fmt.Sprintf("'f%d', %s", i, operand))
			operand = fmt.Sprintf("%s.f%d", name, i)
		}
		pairs = append(pairs, placeholders[i], operand)
	}
	sql := strings.NewReplacer(pairs...).Replace(template)
	if len(shared) == 0 {
		return sql
	}
	return fmt.Sprintf("get(transform(array(named_struct(%s)), %s -> %s), 0)", strings.Join(shared, ", "), name, sql)
}
