package layout

import "slices"

// keepMembers gives each table of members the history of the one that it replaces, if its state's past can still be rolled up.
func (r *Rebuilding) keepMembers(old, next *Layout) {
	for i, past := range r.Pasts {
		if past.From == nil || !past.Merges {
			continue
		}
		for _, set := range next.Tables[i].Sets {
			at := slices.IndexFunc(past.From.Sets, func(o Set) bool { return o.Since == past.Columns[set.Since] })
			if at < 0 {
				continue
			}
			from, to := old.Table(past.From.Sets[at].Members), next.Table(set.Members)
			r.Pasts[slices.Index(next.Tables, to)] = Past{TableMapping: sameColumns(from, to)}
		}
	}
}
