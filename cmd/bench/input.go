package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"sort"
)

// distinctTuples is how many tuples are generated; longer runs cycle through them.
const distinctTuples = 2_000_000

// input holds a line for each tuple, and how much each adds to the sum of the state's counts.
type input struct {
	lines  [][]byte
	counts []int
	// frame makes lines into a body. If it is nil they are NDJSON.
	frame       func(lines [][]byte) []byte
	contentType string
}

// A push is a request body, and how much it adds to the sum of the state's counts.
type push struct {
	body        []byte
	contentType string
	count       int
}

func (in input) pushes(size int) []push {
	var pushes []push
	for at := 0; at+size <= len(in.lines); at += size {
		p := push{contentType: in.contentType}
		if in.frame == nil {
			p.body = bytes.Join(in.lines[at:at+size], nil)
		} else {
			p.body = in.frame(in.lines[at : at+size])
		}
		for _, count := range in.counts[at : at+size] {
			p.count += count
		}
		pushes = append(pushes, p)
	}
	return pushes
}

// sentences have 8 to 12 words from a Zipf vocabulary of 50,000.
func sentences() input {
	r := rand.New(rand.NewPCG(42, 1))
	vocabulary := make([]string, 0, 50_000)
	var cumulative []float64
	total := 0.0
	for seen := map[string]bool{}; len(vocabulary) < cap(vocabulary); {
		word := make([]byte, 3+r.IntN(7))
		for i := range word {
			word[i] = byte('a' + r.IntN(26))
		}
		if !seen[string(word)] {
			seen[string(word)] = true
			vocabulary = append(vocabulary, string(word))
			total += 1 / float64(len(vocabulary))
			cumulative = append(cumulative, total)
		}
	}
	var in input
	for range distinctTuples {
		line, words := []byte(`{"sentence":"`), 8+r.IntN(5)
		for range words {
			line = append(append(line, vocabulary[sort.SearchFloat64s(cumulative, r.Float64()*total)]...), ' ')
		}
		in.lines = append(in.lines, append(bytes.TrimSpace(line), "\"}\n"...))
		in.counts = append(in.counts, words)
	}
	return in
}

const (
	jsonEvent = `{"id":%d,"ts":%d,"user_id":"u%07d","country":"C%02d","product":"product-%03d","status":%q,"amount":%d.%02d,"source":%q}` + "\n"
	csvEvent  = "%d,%d,u%07d,C%02d,product-%03d,%s,%d.%02d,%s\n"
	csvHeader = "id,ts,user_id,country,product,status,amount,source\n"
)

// events are about 145 bytes each: 80% ok, 10,000 country and product pairs, 1,000,000 possible users.
func events() input { return eventsAs(jsonEvent, distinctTuples, randomUser(1_000_000)) }

func randomUser(users int) func(*rand.Rand, int) int {
	return func(r *rand.Rand, _ int) int { return r.IntN(users) }
}

func eventsAs(format string, n int, user func(r *rand.Rand, i int) int) input {
	r := rand.New(rand.NewPCG(42, 2))
	sources := []string{"android-app", "ios-app", "web-desktop", "web-mobile", "partner-api"}
	var in input
	for i := range n {
		status, count := "ok", 1
		if r.IntN(5) == 0 {
			status, count = "error", 0
		}
		in.lines = append(in.lines, fmt.Appendf(nil, format,
			i+1, 1735689600000+int64(i)*7, user(r, i), r.IntN(100), r.IntN(100), status, r.IntN(200), r.IntN(100), sources[r.IntN(5)]))
		in.counts = append(in.counts, count)
	}
	return in
}

func csvEvents() input {
	in := eventsAs(csvEvent, distinctTuples, randomUser(1_000_000))
	in.contentType = "text/csv"
	in.frame = func(lines [][]byte) []byte { return append([]byte(csvHeader), bytes.Join(lines, nil)...) }
	return in
}
