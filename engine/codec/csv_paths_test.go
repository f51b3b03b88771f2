package codec

import "testing"

func TestAPathOfOneKeyNamesAColumn(t *testing.T) {
	runBodyCases(t, CSV, []bodyCase{
		{name: "by its path", fields: "a int path=x", body: "y,x\n1,2\n", rows: "2", ignored: "y"},
		{name: "the name wins", fields: "a int path=x", body: "x,A\n1,2\n", rows: "2", ignored: "x"},
		{name: "a longer path names none", fields: "n int, a int? path=x.y", body: "n,x\n1,2\n", rows: "1,null", ignored: "x"},
	})
}
