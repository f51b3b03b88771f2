package topology

import "github.com/tine-stream/tine/engine/codec"

// settingProperties are the keys that say how a source's input is read.
func (s *Source) settingProperties() []Property {
	nullWord := func(dst *string) Form {
		return FreeText(dst).With(Schema{"type": []string{"string", "number", "boolean", "null"}})
	}
	return []Property{
		Optional("path", "Where the tuples are in a JSON envelope, such as Records or data.items.", parsedText(&s.Settings.Path, codec.ParseEnvelopePath)),
		Optional("decimal_mark", "The decimal mark of the numbers in a CSV or TSV. By default each file must show which it uses.",
			parsedText(&s.Settings.DecimalMark, codec.ParseDecimalMark).With(Schema{"enum": []string{".", ","}})),
		Optional("nulls", "The cells of a CSV or TSV that stand for null, such as N/A.", ListOf(&s.Settings.Nulls, nullWord)),
		Optional("keep_totals", "Whether the rows of a CSV or TSV that look like totals are tuples. By default they are left out, or refused.",
			Boolean(&s.Settings.KeepsTotals)),
	}
}

// checkSettings reports those that are for input which the source does not get.
func (s *Source) checkSettings(r *Reader, v *Value) {
	for _, setting := range s.settingProperties() {
		switch given := v.Get(setting.key); {
		case given == nil || setting.isLeftOut(given):
		case s.Postgres != nil:
			r.Report(given, "a source that follows a table reads no files or pushes, so it takes no %s", setting.key)
		case s.Kafka != nil && setting.key != "path":
			r.Report(given, "%s is for CSV and TSV, and the records of a topic are JSON", setting.key)
		}
	}
}
