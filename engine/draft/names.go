package draft

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// These match what a column's name says of it, once words has spelled the name.
var (
	// codeName is for what is text even if it is all digits, and idName for any number that identifies.
	codeName = regexp.MustCompile(`(^|_)(zip|zipcode|postcode|postal_code|plz|phone|tel|mobile|fax|sku|ean|isbn|iban|version)(_no|_number|_code)?$|郵便|電話`)
	idName   = regexp.MustCompile(`(^|_)(ids?|no|nr|num|number|code|key|ref|uuid|pk|seq|index|idx|row|account|center|centre|[pu]id)$|^(id|no|nr)_[^o]|` +
		`(user|order|customer|account|product|item|location|vendor)id$|(nummer|nr|numero|número|番号|コード|编号|번호)$|[^\x00-\x7f]id$`)
	// thingName is for what a whole number can only identify.
	thingName = regexp.MustCompile(`^(invoice|order|customer|client|user|employee|vendor|supplier|product|item|store|ticket|receipt|transaction)$`)
	timeName  = regexp.MustCompile(`(^|_)(at|on|ts|when|created|updated|epoch|day|month|period|dt)$|date|time|datum|fecha|日|時|时间|날짜`)
	dateName  = regexp.MustCompile(`(^|_)(date|datetime|timestamp|day|at|on|datum|fecha)$|日付|日期`)
	// scaleName is for numbers that are places on a scale, so that their sum means nothing.
	scaleName = regexp.MustCompile(`(^|_)(year|yr|quarter|month|week|day|weekday|hour|minute|lat|latitude|lon|lng|long|longitude|status|type|port|` +
		`rank|level|age|tz|flag|jahr)$|^(is|has)_|^[年月日]$|年度`)
	// rateName is for numbers that are summed only for want of better ones.
	rateName  = regexp.MustCompile(`(^|_)(unit_?(price|cost)|rate|ratio|pct|percent|percentage|avg|average|mean|min|max|per|score|rating|temp|temperature|balance)(_|$)|単価|率`)
	moneyName = regexp.MustCompile(`amount|revenue|cost|price|(^|_)(amt|sales|total|subtotal|spend|spent|paid|charges?|fees?|fare|profit|salary|usd|eur|gbp|jpy)(_|$)|` +
		`betrag|umsatz|preis|montant|prix|importe|金額|売上|価格|料金|金额|금액`)
	quantityName = regexp.MustCompile(`quantity|(^|_)(qty|units|count|bytes|size|tokens|requests|clicks|views|duration|hours|usage|volume|weight)(_|$)|` +
		`^(num|number|n)_|menge|anzahl|数`)
	categoryName = regexp.MustCompile(`(^|_)(region|country|state|city|category|type|kind|status|product|service|department|segment|channel|store|` +
		`plan|model|tenant|team|route|land|kategorie|pays)(_name|_code)?$|地域|地区|都道府県|店舗|分類|カテゴリ|商品|部門`)
)

var (
	wordBreak  = regexp.MustCompile(`(\p{Ll})(\p{Lu})`)
	notLetters = regexp.MustCompile(`[^\pL\pM\pN]+`)
	notASCII   = regexp.MustCompile(`[^a-z0-9-]+`)
)

// words spells a name in lower case, with _ between its words: "Order #" is order_no, and "unitPrice" is unit_price.
func words(name string) string {
	name = strings.ToLower(wordBreak.ReplaceAllString(strings.ReplaceAll(name, "#", " no "), "${1}_$2"))
	return strings.Trim(notLetters.ReplaceAllString(name, "_"), "_")
}

// slug makes a name for a topology or a view, which is empty if the text has no Latin letter.
func slug(text string) string {
	text = strings.TrimLeft(notASCII.ReplaceAllString(strings.ToLower(text), "_"), "0123456789_-")
	return strings.TrimRight(shorten(text, 40), "_-")
}

// shorten cuts text to at most this many bytes, between characters.
func shorten(text string, bytes int) string {
	return strings.TrimSpace(strings.ToValidUTF8(text[:min(len(text), bytes)], ""))
}

// namer hands out names that differ by more than case and separators, so that no key or title fits two of them.
type namer map[string]bool

func fold(name string) string { return strings.ReplaceAll(words(name), "_", "") }

// longestName is the most bytes that a field's name may have.
const longestName = 63

// take returns the name, shortened and numbered as far as it must be.
func (n namer) take(wanted string) string {
	name := shorten(wanted, longestName)
	for i := 2; n[fold(name)]; i++ {
		suffix := "_" + strconv.Itoa(i)
		name = shorten(wanted, longestName-len(suffix)) + suffix
	}
	n[fold(name)] = true
	return name
}

// printable replaces line breaks and the like by spaces.
func printable(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(c rune) bool { return !unicode.IsGraphic(c) }), " ")
}

// spellPath writes keys as codec.ParsePath reads them, unless one cannot be written.
func spellPath(keys []string) (path string, ok bool) {
	for _, key := range keys {
		switch {
		case key != "" && key != "$" && !strings.ContainsAny(key, ".[]"):
			path += "." + key
		case key != "" && !strings.Contains(key, `"`):
			path += `["` + key + `"]`
		default:
			return "", false
		}
	}
	return strings.TrimPrefix(path, "."), true
}
