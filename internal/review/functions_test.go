package review

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
)

func TestFunctionsAreFoundInCommonLanguages(t *testing.T) {
	for source, want := range map[string]string{
		"// Open opens.\nfunc (s *Store) Open(\n\tname string,\n) error {\n\tq := `\nSELECT\n`\nagain:\n\tgo func() {\n\t}()\n}\n\nfunc one() int { return 1 }\nvar x":     "Open 1-11, one 13-13",
		"class A:\n    @cached\n    async def a(\n        self,\n    ) -> int:\n        def inner():\n            pass\n\n        return 1\n\n    def b(self): ...\nx = 1": "a 2-9, b 11-11",
		"export const load = async (id: string): Promise<void> => {\n  if (id) {\n  }\n};\nclass A {\n  save(a) {\n    go()\n  }\n}\nif (x) {\n}":                          "load 1-4, save 6-8",
		"class A {\n    public static List<String> names(int a)\n    {\n        for (;;) {\n        }\n    }\n}":                                                           "names 2-6",
		"pub(crate) async fn run() -> Result<()> {\n    Ok(())\n}":                                                                                                         "run 1-3",
		"class A {\n    void store(Writer out,\n               int n)\n        throws IOException\n    {\n        go(1,\n           2);\n    }\n}":                         "store 2-8",
		"class A {\n  async get(\n    url: string,\n  ): Promise<R> {\n    go(\n      url,\n    )\n  }\n}\ndescribe(\n  'a',\n  () => {\n  })":                             "get 2-8",
		"fn sum<T>(a: T) -> T\nwhere\n    T: Add,\n{\n    a\n}":                                                                                                            "sum 1-6",
		"module A\n  def self.total\n    1\n  end\nend":                                                                                                                    "total 2-4",
		"def huge():\n    def small():\n        pass\n" + strings.Repeat("    x()\n", maxFunction):                                                                         "small 2-3",
	} {
		var got []string
		for _, fn := range functionsIn(splitLines(source)) {
			got = append(got, fmt.Sprintf("%s %d-%d", fn.name, fn.First, fn.Last))
		}
		equal(t, strings.Join(got, ", "), want)
	}
}

func TestAPlainNameIsLookedForWhereItsFileIsImported(t *testing.T) {
	files := map[string]string{
		"pay/usage.py":   "def add(a, b):\n",
		"shop/cart.py":   "from pay import usage\nseen.add(1)\nusage.add(1)\n",
		"shop/other.py":  "seen.add(1)\n",
		"vendor/lib.py":  "usage.add(1)\n",
		"shop/readme.md": "usage.add(1)\n",
	}
	tree := &Tree{Mask: strings.Clone}
	var all []Use
	mapped := fstest.MapFS{}
	for name, content := range files {
		mapped[name] = &fstest.MapFile{Data: []byte(content)}
		for i, l := range splitLines(content) {
			all = append(all, Use{Path: name, Number: i + 1, Text: l})
		}
	}
	tree.Files = mapped
	tree.Search = func([]string) ([]Use, error) { return all, nil }
	survey, err := NewSurvey(parse(t, "--- a/pay/usage.py\n+++ b/pay/usage.py\n@@ -1 +1 @@\n-def add(a):\n+def add(a, b):\n"), tree, SurveyOptions{})
	equal(t, err, nil)
	equal(t, survey.Uses, []Use{{"add", "pay/usage.py", "shop/cart.py", 3, "usage.add(1)"}, {"add", "pay/usage.py", "shop/cart.py", 2, "seen.add(1)"}})
}

func TestARemovedLineNamesWhatItDeclared(t *testing.T) {
	for line, want := range map[string]string{
		"    public static final int MAX_SIZE = 5;": "MAX_SIZE",
		"pub static LIMIT: u32 = 5;":                "LIMIT",
		"TIME_LIMIT: int = 5":                       "TIME_LIMIT",
		"    private void store(Writer out,":        "store",
		"    store(out,":                            "",
	} {
		equal(t, declaredName(line), want)
	}
}
