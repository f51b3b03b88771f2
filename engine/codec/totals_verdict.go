package codec

import "math"

// verdict is what a row is taken for. To count a row of totals and to drop a tuple are both wrong, so one that could well
// be either is ambiguous, and invalid.
type verdict uint8

const (
	tupleVerdict verdict = iota
	ambiguousVerdict
	totalsVerdict
)

func ambiguousIf(condition bool) verdict {
	if condition {
		return ambiguousVerdict
	}
	return tupleVerdict
}

// judge weighs a row's look against its sums. The less it looks like a row of totals, the less they may be due to chance.
func (l *rowLook) judge(m sumMatch) verdict {
	switch {
	case len(m.hits) == 0: // Rows that cancel out, as a ledger's do, have a total of zero.
		return ambiguousIf(l.isOnlyLabel() && m.isAllZero && m.rows >= 2)
	case l.label == noLabel, l.label == vagueLabel:
		return l.judgeUnlabelled(m)
	case m.misses > 0:
		return l.judgeSomeSums(m)
	default:
		return l.judgeAllSums(m)
	}
}

func (l *rowLook) judgeUnlabelled(m sumMatch) verdict {
	switch {
	case m.misses > 0 || m.rows < 2 || l.isDated:
		return tupleVerdict
	case l.hasWords || l.label == vagueLabel:
		return ambiguousIf(!m.mayBeChance())
	case !m.mayBeChance():
		return totalsVerdict
	default:
		return ambiguousIf(math.Abs(m.hits[0].value) >= 10 && (l.lacksRequired || !m.continuesSeries()))
	}
}

// judgeSomeSums is for a labelled row whose other numbers may be averages, or a year.
func (l *rowLook) judgeSomeSums(m sumMatch) verdict {
	switch {
	case l.labelLeads && !l.hasWords && (l.hasNewBlank || m.rows >= 3 && !m.mayBeChance()):
		return totalsVerdict
	case m.rows < 2:
		return tupleVerdict
	case m.mayBeChance():
		return ambiguousIf(l.label == wholeLabel && !l.isDated && !m.mayBeRowNumber())
	default:
		return ambiguousIf(l.label == wholeLabel || l.hasNewBlank || !l.isDated)
	}
}

// judgeAllSums is for a labelled row that has no number but sums.
func (l *rowLook) judgeAllSums(m sumMatch) verdict {
	switch {
	case l.hasNewBlank && (m.rows >= 2 || l.labelLeads && !l.hasWords):
		return totalsVerdict
	case !l.labelLeads && m.mayBeRowNumber():
		return tupleVerdict
	case l.isDated:
		return ambiguousIf(m.rows >= 2 && (l.label == wholeLabel || !m.mayBeChance()))
	case m.followsTotals && !l.hasWords:
		return totalsVerdict
	case m.rows == 1: // Two rows with the same numbers are common.
		return ambiguousIf(l.label == wholeLabel || !l.hasWords)
	case m.mayBeChance() && (l.label == openingLabel || l.label == closingLabel && l.hasWords):
		return ambiguousVerdict
	default:
		return totalsVerdict
	}
}
