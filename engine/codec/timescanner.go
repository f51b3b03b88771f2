package codec

import "bytes"

// timeScanner reads the parts of a time. Once failed is set, what it returns means nothing.
type timeScanner struct {
	text   []byte
	at     int
	failed bool
}

func (s *timeScanner) atEnd() bool { return s.at == len(s.text) }

func (s *timeScanner) require(ok bool) {
	if !ok {
		s.failed = true
	}
}

func (s *timeScanner) accept(c byte) bool {
	if s.at < len(s.text) && s.text[s.at] == c {
		s.at++
		return true
	}
	return false
}

// acceptWord ignores case.
func (s *timeScanner) acceptWord(word string) bool {
	end := s.at + len(word)
	if end > len(s.text) || !bytes.EqualFold(s.text[s.at:end], []byte(word)) {
		return false
	}
	s.at = end
	return true
}

// number reads at least fewest digits, and at most most.
func (s *timeScanner) number(fewest, most int) (value int) {
	at := s.at
	for ; at < len(s.text) && at < s.at+most && isDigit(s.text[at]); at++ {
		value = value*10 + int(s.text[at]-'0')
	}
	s.require(at-s.at >= fewest)
	s.at = at
	return value
}

// wholeTimestamp reads a date with an optional clock and offset, and reports whether the text is just that.
func (s *timeScanner) wholeTimestamp(r *reading) bool {
	if !s.fullDateAndClock(r) {
		s.date(r)
		if !s.atEnd() {
			s.require(s.accept('T') || s.accept(' ') || s.accept('t'))
			s.clock(r)
		}
	}
	if !s.atEnd() {
		s.accept(' ')
		s.offset(r)
	}
	return !s.failed && s.atEnd()
}

// fullDateAndClock is a short cut through date and clock for the usual 2025-06-01T09:15:00, in three words.
func (s *timeScanner) fullDateAndClock(r *reading) bool {
	const length = len("2025-06-01T09:15:00")
	if len(s.text) < length {
		return false
	}
	date, middle, clock := wordAt(s.text, 0), wordAt(s.text, 8), wordAt(s.text, 11)
	date, dateOK := digitPairs(date, 0x2D_3030_2D_30303030, 0xFF_0000_FF_00000000) // 2025-06-
	clock, clockOK := digitPairs(clock, 0x3030_3A_3030_3A_3030, 0xFF_0000_FF_0000) // 09:15:00
	day, n := leadingDigits(middle)
	if !dateOK || !clockOK || n != 2 || s.text[10] != 'T' && s.text[10] != ' ' {
		return false
	}
	r.year, r.month, r.day = int(date&0xFF*100+date>>16&0xFF), int(date>>40&0xFF), int(day)
	r.hour, r.minute, r.second = int(clock&0xFF), int(clock>>24&0xFF), int(clock>>48&0xFF)
	s.at = length
	s.optionalFraction(r)
	return true
}

func (s *timeScanner) date(r *reading) {
	r.year = s.number(4, 4)
	separator := byte('-')
	if !s.accept(separator) {
		separator = '/'
		s.require(s.accept(separator))
	}
	r.month = s.number(1, 2)
	s.require(s.accept(separator))
	r.day = s.number(1, 2)
}

func (s *timeScanner) clock(r *reading) {
	r.hour = s.number(1, 2)
	s.require(s.accept(':'))
	r.minute = s.number(2, 2)
	if s.accept(':') {
		r.second = s.number(2, 2)
		s.optionalFraction(r)
	}
}

func (s *timeScanner) optionalFraction(r *reading) {
	if s.accept('.') || s.accept(',') {
		r.micros = s.fraction()
	}
}

// fraction reads the digits after a second's point as microseconds, and drops the finer ones.
func (s *timeScanner) fraction() int {
	start := s.at
	micros := s.number(1, 6)
	micros *= int(powersOfTen[6-(s.at-start)])
	finer, _ := cutDigits(s.text[s.at:])
	s.at += len(finer)
	return micros
}

// offset reads Z, UTC, GMT, +05, +0530 or +05:30.
func (s *timeScanner) offset(r *reading) {
	r.hasOffset = true
	if s.accept('Z') || s.accept('z') || s.acceptWord("UTC") || s.acceptWord("GMT") {
		return
	}
	west := s.accept('-')
	s.require(west || s.accept('+'))
	hours, minutes := s.number(2, 2), 0
	if s.accept(':') || !s.atEnd() && isDigit(s.text[s.at]) {
		minutes = s.number(2, 2)
	}
	s.require(hours < 24 && minutes < 60)
	r.offset = hours*3600 + minutes*60
	if west {
		r.offset = -r.offset
	}
}
