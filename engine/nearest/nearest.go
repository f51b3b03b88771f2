// Package nearest words the hint that follows an unknown name.
package nearest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	mostSuggested = 3
	mostListed    = 8
	// longestCompared bounds the cost of an absurdly long name.
	longestCompared = 64
)

// Hint returns a clause to append to a message about an unknown name: the known names that it may be a slip for,
// or else the nearest ones. It is empty if no name is known.
func Hint(name string, known []string) string {
	known = slices.DeleteFunc(slices.Clone(known), func(candidate string) bool { return candidate == "" }) // Hidden fields have no name.
	if len(known) == 0 {
		return ""
	}
	distances := make(map[string]int, len(known))
	for _, candidate := range known {
		distances[candidate] = distance(letters(name), letters(candidate))
	}
	ranked := slices.SortedFunc(slices.Values(known), func(a, b string) int {
		return cmp.Or(cmp.Compare(distances[a], distances[b]), cmp.Compare(a, b))
	})
	ranked = slices.Compact(ranked)
	if best := distances[ranked[0]]; best <= max(1, len(letters(name))/3) {
		ranked = slices.DeleteFunc(ranked, func(candidate string) bool { return distances[candidate] > best })
		return fmt.Sprintf("; did you mean %s?", quoted(ranked, mostSuggested, " or "))
	}
	if len(ranked) > mostListed {
		return "; the nearest are " + quoted(ranked, mostListed, ", ")
	}
	return "; known: " + quoted(ranked, mostListed, ", ")
}

func letters(name string) []rune {
	return []rune(strings.ToLower(name[:min(len(name), longestCompared)]))
}

func quoted(names []string, most int, separator string) string {
	var parts []string
	for _, name := range names[:min(len(names), most)] {
		parts = append(parts, strconv.Quote(name))
	}
	return strings.Join(parts, separator)
}

// distance counts the insertions, deletions, changes and swaps of neighbours that turn a into b.
func distance(a, b []rune) int {
	older, above, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		older, above, row = above, row, older
		row[0] = i + 1
		for j := range b {
			change := above[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, above[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
