package review

import (
	"fmt"
	"slices"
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

func TestAFunctionIsWholeHoweverItsSignatureWraps(t *testing.T) {
	const java = "    int n = 1;\n    if (n > 0) {\n      go();\n    }\n  }"
	for style, source := range map[string]string{
		"gofmt, a hanging parameter": "func f(a int,\n\tb int) error { // why\n\tq := `\n)\nSELECT\n`\n\treturn nil\n}",
		"gofmt, type parameters":     "func f[\n\tK comparable,\n](k K) (\n\tn int,\n) {\n\treturn 1\n}",
		"gofmt, a struct":            "func f(o struct {\n\ta int\n}) error {\n\treturn nil\n}",
		"black, a result":            "def f(\n    a,\n) -> dict[\n    str, int\n]:  # why\n    return {}",
		"black, type parameters":     "def f[\n    T\n](a: T) -> T:\n    return a",
		"black, a default":           "def f(a={\n    1: 2,\n}):\n    return a",
		"prettier, an object":        "function f({\n  a,\n}: {\n  a: string;\n}) {\n  return a;\n}",
		"prettier, a result":         "async function f(): Promise<{\n  a: string;\n}> {\n  return go();\n}",
		"prettier, type parameters":  "function f<\n  T,\n>(a: T) {\n  return a;\n}",
		"prettier, an arrow":         "export const f = async (\n  a = \"(\",\n): Promise<void> => {\n  go();\n};",
		"prettier, a component":      "const f: FC<Props> = ({\n  a,\n}) => (\n  <p>{a}</p>\n);",
		"prettier, a curried arrow":  "const f =\n  (a) =>\n  (b) => {\n    go();\n  };",
		"prettier, a wrapped arrow":  "const f = memo(\n  (a) => {\n    go();\n  },\n);",
		"prettier, a property":       "  private f = async (\n    a: string,\n  ) => {\n    go();\n  };",
		"prettier, a method":         "  async f<T>(\n    o: { a: T; b: T },\n  ): Promise<\n    T[]\n  > {\n    go();\n  }",
		"prettier, a union":          "  f(\n    a: string,\n  ):\n    | A\n    | B {\n    go();\n  }",
		"rustfmt, type parameters":   "pub fn f<\n    T: Add,\n>(\n    a: T,\n) -> Result<\n    T,\n    E,\n>\nwhere\n    T: Copy,\n{\n    a\n}",
		"rustfmt, extern":            "pub(in crate::a) unsafe extern \"C\" fn f(\n    a: &'static str,\n) {\n    go();\n}",
		"Java, throws":               "  synchronized void f(int a)\n      throws IOException,\n          SQLException {\n" + java,
		"Java, a long result":        "  public static <T extends A & B>\n      Map<String, T> f(\n          @Named(\"a)\") int a) {\n" + java,
		"Java, many parameters":      "  f(\n" + strings.Repeat("      int a,\n", 30) + "      int b) {\n" + java,
		"C#, a constraint":           "  public T f<T, U>(\n      T a)\n      where T : class\n      where U : new()\n  {\n" + java,
		"C#, a constructor":          "  public f(\n      int a)\n      : base(a)\n  {\n" + java,
		"C#, a tuple":                "  public async Task<(int A, int B)> f(\n      int a)\n  {\n" + java,
		"C#, an expression":          "  public int f(\n      int a)\n      => a\n          + 1;",
	} {
		lines := splitLines(source)
		next := lines[0][:indentOf(lines[0])] + "x = 1"
		got := functionsIn(append(slices.Clip(lines), "", next, next))
		if want := []function{{span{1, len(lines)}, "f"}}; !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", style, got, want)
		}
	}
}

func TestAWrappedStatementIsNoFunction(t *testing.T) {
	for _, source := range []string{
		"go(\n  a,\n);\n{\n}",
		"const a = go(\n  b,\n)\nlist.map((c) => c)",
		"const a = go(\n  b,\n);",
		"elif go(\n    a\n):\n    b = {\n    }",
		"synchronized (\n    a) {\n}",
		"async with (\n    a as b,\n):\n    go()",
		"  public class A\n      extends B {\n  }",
		"  private int a =\n      go(1);",
	} {
		if got := functionsIn(splitLines(source)); got != nil {
			t.Errorf("%q has %v", source, got)
		}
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
