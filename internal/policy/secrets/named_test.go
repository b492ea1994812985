package secrets

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// In these cases, «» marks what must be masked.
func TestLiteralsUnderACredentialsNameAreMaskedAndCodeIsNot(t *testing.T) {
	for _, marked := range []string{
		"DB_PASSWORD=«Xk9#mQ2$vL7p!aZ4»", "export DB_PASS=«sunshine»\n", "API_KEY=«9f86d081884c7d659a2feaa0c55ad015»", "PGPASSWORD=«hunter22» psql",
		"Server=db;User Id=app;Password=«Xk9#mQ2$vL7p»;Encrypt=true", `"Host=db;Pwd=«a&b(c9»"`, "Password=«Tr0ub4dor»;Server=db",
		"password: «hunter2»", "  password: «sunshine» # old", "passphrase: '«correct horse battery staple»'", "password = «s3cr3t!»",
		"- name: DB_PASSWORD\n  value: «w1nter-is-here!»", `<add key="ApiKey" value="«abcd-1234»"/>`, "<password>«Zx81!kk»</password>",
		`password: str = "«Zx81!kk»"`, `const dbPassword string = "«Zx81!kk»"`, `os.environ["DB_PASSWORD"] = "«Zx81!kk»"`, `os.Setenv("API_TOKEN", "«Zx81!kk»")`,
		`conn.setPassword("«Zx81!kk»")`, `'secret' => '«Zx81!kk»',`, `if password == "«Zx81!kk»":`, `{"password":"«a\"b9»","user":"ann"}`,
		"mysql --password=«Zx81!kk» shop", "login --password «Zx81!kk»", "ALTER USER ann WITH PASSWORD '«Zx81!kk»';", "CREATE USER ann IDENTIFIED BY '«Zx81!kk»';",
		"app:«Zx81!kk»@tcp(db:3306)/shop", "/login?password=«Zx81kk»&next=/", `"A=1\nDB_PASSWORD=«Zx81!kk»\nB=2"`, "ENV DB_PASSWORD «Zx81!kk»",
		"stripe_key: «" + looseKey + "»", "HEROKU_TOKEN=«0b6c8e1e-5a77-4b0e-9a55-3c1d2f7e8a90»", "SECRET_KEY_BASE=«Zx81!kk»", "pw = '«Zx81!kk»'; db_pw = 1; use('«Zx81!kk»')",
		"mysql -uroot -p«Zx81!kk» shop", "mysqldump -p'«Zx81 $kk»' shop", "variable \"db_password\" {\n  type = string\n  default = \"«Zx81!kk»\"\n}",
		"machine api.example.com\n  login ann\n  password «Zx81!kk»\n", "machine h login ann password «Zx81kk7Qp»", "<password>\r\n  «Zx81!kk»\r\n</password>",
		"db: {user: a, password: «Zq7vN2xK9pL4wR8t», port: 1}", "db: {password: «Zq7vN2xK9pL4wR8t»}", "DB_PASSWORD ?= «Zq7vN2xK9pL4wR8t»\n", "admin_password: &pw «Zq7vN2xK9pL4wR8t»\n",
		`<property name="db.password">«Zx81!kk»</property>`, "<name>dbPassword</name>\n<value>«Zx81!kk»</value>", "<key>Password</key><string>«Zx81!kk»</string>", "<password><![CDATA[«Zx81<kk»]]></password>",
		"  storePassword \"«Zq7vN2xK9pL4wR8t»\"\n", "requirepass «Zq7vN2xK9pL4wR8t»\n", "redis-server --requirepass «Zq7vN2xK9pL4wR8t»", "jdbc:oracle:thin:scott/«Zq7vN2xK9pL4wR8t»@h:1521/x",
		"2:- name: DB_PASSWORD\n3-  value: «w1nter-is-here!»", "\x1b[34;1m\"password\"\x1b[0m\x1b[1;39m: \x1b[0m\x1b[0;32m\"«Zx81!kk»\"\x1b[0m",
		"client-key-data: «" + base64.StdEncoding.EncodeToString([]byte(keyBegin+keyBody+keyEnd)) + "»\n",
		`command: ["login", "--password", "«Zx81!kk»", "-v"]`, "args:\n  - --api-key\n  - «Zq7vN2xK9pL4wR8t»\n", "- '--password'\r\n- '«Zx81!kk»'\r\n", "\"--password\",\n  \"«Zx81!kk»\"",
		"postgres://app:«Zq7v/N2xK+9pL4wR8t=»@db/shop", "db.example.com:5432:shop:app:«Zx81\\:kk»\r\n*:*:*:ann:«sunshine»\n",
		`    "password = \"«Zx81!kk»\"\n",`, `"Db": "Server=db;Password=\"«Zx81!kk»\";"`, "DB_PASSWORD_QA=«Zq7vN2xK9pL4wR8t»", "API_KEY_WEATHER=«Zq7vN2xK9pL4wR8t»",
		"https://x-access-token:«Zq7vN2xK9pL4wR8t»@host.example/a.git", "cache:6380,password=«Zq7vN2xK9pL4wR8t»,ssl=False", `password = """«Zx81!kk»"""`,
		`<add key="Smtp:Password" value="«Zx81!kk»"/>`, "- name: DB_PASSWORD\n  # from ops\n  value: «Zx81!kk»", `h["Authorization"] = "Bearer «Zq7vN2xK9pL4wR8t»"`,
		"variable \"api_token\" {\n  description = \"For ${var.env}\"\n  default = \"«Zx81!kk»\"\n}",
		"data:\n  a: «Zq7vN2xK»\nkind: Secret\nmetadata:\n  name: shopconfig\n" + strings.Repeat("  # A remark.\n", 30) + "---\nkind: ConfigMap\ndata:\n  b: readable",
		"items:\n- kind: Secret\n  metadata:\n" + strings.Repeat("    label: ordinary\n", 20) + "  data:\n    URL: \"«cG9zdGdyZXM6Ly8=»\" # db\n- kind: ConfigMap\n  data:\n    b: readable",
		"+kind: Secret\n+metadata:\n" + strings.Repeat("+  label: ordinary\n", 20) + "+data:\n+  URL: «cG9zdGdyZXM6Ly8=»\n",
		"PULL_SECRET=«Zq7vN2xK9pL4wR8t»", `"{\"Authorization\": \"Bearer «Zq7vN2xK9pL4wR8t»\"}"`,

		"existingSecret: postgres-v2", "arn:aws:secretsmanager:eu-west-1:123456789012:secret:prod/db-Ab12Cd", "SECRET_VERSION_ID=Zq7vN2xK9pL4wR8t",
		"export KEY=sk_test_yourkeyhere", "glpat-your-token-goes-here", "https://hooks.slack.com/services/T00000000/B00000000/" + strings.Repeat("X", 24),
		"is_key = pem.startswith('" + strings.TrimSpace(keyBegin) + "')\n# " + strings.Repeat("=", 70) + "\nSUM = '" + strings.Repeat("e3b0c442", 8) + "'",
		`add_argument("--password", "-p2")`, `option("--password", "What to sign in with")`, `["--password", pw2]`, "- --password\n- --port=8080\n", "- --password\n- $(DB_PASS2)\n",
		"https://registry.example.com:8443/repo/@scope/x", "ssh://host:team/service@v1", "arn:aws:logs:*:*:log-group:/aws/app2", "host:5432:database:username:password\n",
		"certificate-authority-data: " + base64.StdEncoding.EncodeToString([]byte("-----BEGIN CERTIFICATE-----\n"+keyBody)), "DB_PASSWORD ?= $(shell pass db1)\n",
		`<string name="prompt_password">Contraseña</string>`, `<string name="password">@string/pw2</string>`, "\tPassword v1beta1.SecretRef\n\tsecret *v1alpha1.Secret\n",
		"login({user: name, password: given, retries: 2})", "password sha256\n", "<name>password</name><type>string2</type>",
		"<password>\n  <min>12</min>\n</password>", "after login the password expires2",
		"mysql -uroot -p shop2024", "mysql -p$MYSQL_PWD2", "docker run --name mysql -p3306:3306 img", "find mysql -prune && mkdir -p2024logs",
		"variable \"db_password\" {\n}\nvariable \"size\" {\n  default = \"db.t3.micro\"\n}",
		"api_key = self._api_key_v2", "api_key=self._api_key_v2", "connect(password=db_password2, user=u)", "password = args.password", "Password: cfg.Password,",
		"password: string;", "password: SecretStr", "password: Optional[str] = None", "password = candidate", "token = get_token(user42)", "password = pw2",
		"API_KEY = os.environ['API_KEY']", "API_KEY=settings.API_KEY,", "secret := sha256.Sum256(b)", "password = $row['password'];", "let apiKey = process.env.API_KEY_V2",
		`q = "password=" + pw + "&user=" + u`, `log("password: %s", p)`, `fields = ["password", "email2"]`, "the password: anything you like", "password:\n  min_length: 12",
		"DB_PASSWORD=${DB_PASSWORD}", "DB_PASSWORD=$PASS", "DB_PASSWORD=\nDB_HOST=db1", "password: {{ vault_password }}", "token: ${{ secrets.TOKEN }}", "API_KEY=your-api-key-here",
		"API_KEY=<key>", "password: changeme", `password = "********"`, `"password": "Enter your password"`, `"password": "Must not be blank."`, "PWD=/home/ann/shop2", "PWD=/tmp", "--- PASS: TestRefund2/twice", "SET_PASS = 0xf1a2",
		"password_file: /run/secrets/db1", `secret_name = "prod-db-7"`, "max_tokens: 100000", `"pass": "12 of 14"`, `api_key = "OPENAI_API_KEY"`,
		"postgres://user:password@localhost", "postgres://postgres:postgres@db", "amqp://guest:guest@mq", "mysql://root:secret@db", "https://u:<password>@h", "redis://:xxxxxxxx@h",
		"postgres://shop:shop@localhost", "https://u:pass@h", "https://u:$PASSWORD@h", "https://u:%s@h", "http://host:8080?mail=a@b.org",
	} {
		checkMasks(t, marked)
	}
}

// checkMasks checks that what «» marks in each text is masked, and nothing else.
func checkMasks(t *testing.T, texts ...string) {
	t.Helper()
	for _, marked := range texts {
		text := strings.NewReplacer("«", "", "»", "").Replace(marked)
		m := knowing()
		got := ReplaceMasks(m.Text(text), func(mask, _ string) string { return "«" + m.Restore(mask) + "»" })
		if got != marked {
			t.Errorf("\n got %s\nwant %s", got, marked)
		}
	}
}

const (
	alphanumeric = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	hexadecimal  = "0123456789abcdef"
)

type dice struct{ *rand.Rand }

func (d dice) pick(from ...string) string { return from[d.IntN(len(from))] }

func (d dice) text(alphabet string, n int) string {
	b := make([]byte, n)
	for i := range b {
		b[i] = alphabet[d.IntN(len(alphabet))]
	}
	return string(b)
}

func (d dice) uuid() string {
	h := d.text(hexadecimal, 32)
	return h[:8] + "-" + h[8:12] + "-" + h[12:16] + "-" + h[16:20] + "-" + h[20:]
}

// credential returns a password or a key that has none of the signs in without.
func (d dice) credential(without string) string {
	word := func() string {
		return d.pick("tiger", "maple", "ocean", "rocket", "violet", "summer", "granite", "falcon", "copper", "meadow")
	}
	symbols := strings.Map(func(r rune) rune {
		if strings.ContainsRune(without, r) {
			return -1
		}
		return r
	}, "!#$%&()*+,-./:;<=>?@[]^_{|}~")
	switch d.IntN(8) {
	case 0:
		return d.text(hexadecimal, 32+8*d.IntN(5))
	case 1:
		return d.text(alphanumeric, 8+d.IntN(33))
	case 2:
		return d.uuid()
	case 3:
		return d.spell("x "+word(), "camel")[1:] + fmt.Sprint(d.IntN(2030)) + d.pick("", "!")
	case 4:
		return word() + "-" + word() + "-" + word()
	default:
		return d.text(alphanumeric+symbols, 10+d.IntN(15))
	}
}

// spell writes a name's words as a format would.
func (d dice) spell(words string, styles ...string) string {
	switch parts := strings.Fields(words); d.pick(styles...) {
	case "UPPER":
		return strings.ToUpper(strings.Join(parts, "_"))
	case "camel":
		for i := 1; i < len(parts); i++ {
			parts[i] = strings.ToUpper(parts[i][:1]) + parts[i][1:]
		}
		return strings.Join(parts, "")
	default:
		return strings.Join(parts, "_")
	}
}

func TestNinetyNineInAHundredCredentialsAreMaskedWhole(t *testing.T) {
	d := dice{rand.New(rand.NewPCG(13, 1))}
	for _, format := range []struct {
		name, without string
		lines         []string
	}{
		{"dotenv", "", []string{"N=V", "export N=V", `N="V"`, "N='V'"}},
		{"YAML", "", []string{"  n: V", `  n: "V"`, "n: 'V'", "    - N=V", "- name: N\n  value: \"V\""}},
		{"JSON", "", []string{`{"n": "V", "user": "ann"}`, `{"host":"db","n":"V"}`, `  "N": "V",`}},
		{"code", "", []string{`n = "V"`, `const n = 'V';`, `	n := "V"`, `connect(host, n="V")`, `	n: "V",`, `String n = "V";`, `'n' => 'V',`, `os.environ["N"] = "V"`}},
		{"connection string", ";/?#", []string{"Server=db;User Id=app;Password=V;", `dsn = "Host=db;Pwd=V;Port=5432"`, "postgres://app:V@db:5432/shop",
			"host=db user=app password=V dbname=shop", "app:V@tcp(db:3306)/shop", "AccountName=shop;AccountKey=V;EndpointSuffix=example.net"}},
	} {
		const trials = 2000
		var missed []string
		for range trials {
			name := d.pick("password", "db password", "db pass", "smtp passwd", "admin pwd", "api key", "secret key", "client secret", "jwt secret",
				"access token", "auth token", "aws secret access key", "encryption key", "keystore passphrase")
			value := d.credential(format.without)
			line := d.pick(format.lines...)
			for _, hole := range []string{"N=", "N\n", `"N"`, "n:", `"n"`, "'n'", "n =", "n :=", "n="} {
				if before, after, ok := strings.Cut(line, hole); ok && !isLower(byteAt(before, len(before)-1)) {
					spelt := strings.NewReplacer("N", d.spell(name, "UPPER"), "n", d.spell(name, "snake", "camel")).Replace(hole)
					line = before + spelt + after
					break
				}
			}
			at := strings.LastIndexByte(line, 'V')
			text := "first line\n" + line[:at] + value + line[at+1:] + "\nlast line\n"
			// The mask must stand for the value exactly, or a tool would get a part of it or more.
			m := knowing()
			if masks := MasksOf(m.Text(text)); len(masks) != 1 || m.Restore(masks[0]) != value {
				missed = append(missed, line[:at]+value+line[at+1:])
			}
		}
		t.Logf("%s: %d of %d", format.name, trials-len(missed), trials)
		if len(missed) > trials/100 {
			t.Errorf("it missed:\n%s", strings.Join(missed, "\n"))
		}
	}
}

func TestNoIdentifierUnderAnOrdinaryNameIsMasked(t *testing.T) {
	d := dice{rand.New(rand.NewPCG(13, 2))}
	m := knowing()
	for range 5000 {
		name := d.spell(d.pick("id", "idempotency key", "page token", "next page token", "next token", "continuation token", "cursor", "sync token",
			"booking key", "ticket id", "issue key", "request id", "partition key", "cache key", "object key", "order key", "api request id",
			"heroku app id", "hubspot contact id", "jira ticket", "access log id", "key id", "public key"), "UPPER", "snake", "camel")
		value := d.pick(d.uuid(), d.text(hexadecimal, 32), fmt.Sprint("SHOP-", d.IntN(99999)), d.text(alphanumeric, 26),
			base64.StdEncoding.EncodeToString([]byte(`{"after":"`+d.uuid()+`"}`)))
		text := fmt.Sprintf(d.pick("%s=%s", "%s: %s", `{"%s": "%s"}`, `%s = "%s"`, "/list?%s=%s&n=2"), name, value)
		if got := m.Text(text); got != text {
			t.Errorf("%s became %s", text, got)
		}
		if masks := MasksOf(m.Value(map[string]any{name: value})); masks != nil {
			t.Errorf("the field %s: %s has a mask", name, value)
		}
	}
}

func TestTheSourceOfGoHasAtMostOneMaskInTenMegabytes(t *testing.T) {
	root, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	var size int
	var found []string
	err = filepath.WalkDir(strings.TrimSpace(string(root))+"/src/", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.Name() == "testdata":
			return fs.SkipDir
		case filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		data, err := os.ReadFile(path)
		size += len(data)
		m := knowing()
		masked := m.Text(string(data))
		for _, s := range Masks(masked) {
			if s.Kind != kindPrivateKey { // the keys of the test servers are real ones
				found = append(found, path+": "+s.Kind+": "+m.Restore(masked[max(s.Start-40, 0):s.End]))
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("%d masks in %d MB: %q", len(found), size/1e6, found)
	if len(found) > size/10e6 {
		t.Error("that is too many")
	}
}
