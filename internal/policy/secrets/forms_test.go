package secrets

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestACommandsPasswordIsMaskedAndItsOtherArgumentsAreNot(t *testing.T) {
	checkMasks(t,
		"docker login -p «Zx81!kk»",
		"docker login registry.example.com -u ann -p «sunshine» && docker run -p 8080:80 shop",
		"RUN /usr/bin/podman login -p=«Zx81!kk»; ls",
		"helm registry login r.example \\\r\n  -u ann \\\r\n  -p '«$Zx81 kk»'\r\n",
		`docker login -u "$(whoami)" -p "«Zx81;kk»"`,
		"az login --service-principal -u $ID -p «Zx81!kk» --tenant shop",
		"$ sshpass -p «sunshine» ssh -p 22022 host1",
		"redis-cli -h cache -p 6379 -a «Zx81!kk» ping",
		"mongosh shop -u app -p «Zx81!kk»",
		"sqlcmd -S db -U sa -P «Zx81!kk»",
		"ldapsearch -D cn=admin -w «Zx81!kk»",
		"mysql -uroot -p«sunshine» shop",
		"N=$(mysql logs -p«Zx8(1<kk»)",
		"docker login \\\n\t-p «Zx81!kk»",
		`"[\"docker\", \"login\", \"-p\", \"«Zx81!kk»\"]"`,
		`run(["docker", "login", "-u", user, "-p", "«Zx81!kk»"])`,
		`system("docker login -p «Zx81!kk»")`,
		`{"command":"cd x\ndocker login -p \"«Zx81!kk»\"\noc login -p «Qm42?zz»\n"}`,
		"Run `docker login -p «Zx81!kk»` first.",
		"+mysql -uroot -p«Zx81!kk»\n-docker login -u ann -p «Qm42?zz»",
		"deploy.sh:12:mysql -uroot -p«-Zx81!kk»",
		"\t@sshpass -p «Zx81!kk» ssh host1",
		"<code>mysql -uroot -p«Zx81!kk»</code>",
		"docker login -u ann -p «Zx81!kk»>/dev/null",

		`docker login -u ann -p "$REGISTRY_PW2"`,
		"docker login -u ann -p ${{ secrets.PW2 }}",
		"docker login -u ann -p $(cat pw2)",
		"docker login -u ann -p <registry password>",
		"docker login -u ann -p PASSWORD",
		"docker login -u ann -p %PW2%",
		"docker login -u ann -p --debug",
		`run(["docker", "login", "-u", user, "-p", pw2024])`,
		`system("docker login -u ann -p " + pw2 + " registry")`,
		"Using docker login -p exposes it, and `docker login -p` warns.",
		"docker login -p flag",
		"docker login r.example\nmkdir -p build2024",
		"docker login r.example && mkdir -p build2024",
		"aws sso login -p staging2",
		"sshpass -e scp -p notes2024.txt host:",
		"docker exec mongo mkdir -p backup2024",
		"docker run --name mongo -p $PORT:27017 -p 27017-27019:27017-27019/tcp mongo",
		"docker run --name mysql -u root -p3306:3306 img",
		"redis-cli -p 16379 ping",
		"find /var/lib/mysql -type f -print0",
		"mysql -uroot -p<password> shop",
		"mysql -uroot -p<dump2024.sql",
		"pytest tests/mongo -p no:warnings",
	)
}

func TestEachKeyInAListUnderAPluralNameIsMasked(t *testing.T) {
	a := "«" + noise(20, 24) + "»"
	b := "«" + noise(21, 32) + "»"
	checkMasks(t,
		"API_KEYS="+a+","+b+"\nREGIONS=eu1,us2",
		"export ACCESS_TOKENS='"+a+" "+b+"'",
		"STRIPE_KEYS="+a+";"+b,
		"API_KEYS=«sk-live-abc123def456»,«0b6c8e1e-5a77-4b0e-9a55-3c1d2f7e8a90»",
		"PASSWORDS=«Xk9#mQ2$vL7p»,«Tr0ub4dor!»",
		"api_keys: "+a+", "+b+" # rotated",
		"api_keys: ["+a+", "+b+"]",
		"apiKeys:\r\n  - "+a+" # ann\r\n  - '"+b+"'\r\nbuilds:\r\n  - "+noise(22, 32),
		"1\tsecrets:\n2\t- "+a+"\n3\t- "+b,
		`{"api_keys": ["`+a+`", "`+b+`"], "ids": ["`+noise(22, 32)+`"]}`,
		`"{\"api_keys\": [\"`+a+`\", \"`+b+`\"]}"`,
		"apiKeys := []string{\n\t\""+a+"\", // ann's\n\t\""+b+"\",\n}",
		"secrets:\n  - DB_PASSWORD=«hunter22»",
		"/a?api_keys=x&state="+noise(22, 300)+"&password=«hunter22»",
		`secrets: '{"password": "«hunter22»"}'`,
		`API_KEYS=["`+a+`","`+b+`"]`,

		"API_KEYS=key1,key2",
		"MAX_SESSION_TOKENS=10000000",
		"f(api_keys = keys, build="+noise(22, 32)+")",
		`sortedKeys := []string{"v31loadResultInArg0"}`,
		"API_KEYS=${KEY_V1},your-key-here",
		"API_KEYS=\nBUILD="+noise(22, 32),
		"api_keys = load_keys_v2(s3, k8s_v1)",
		"api_keys = [primary_key_v2, cfg.s3_key_v1]",
		"connect(api_keys=keys_2024_v2, region=r)",
		`"api_keys": [{"id": "key_12345678", "created": "2024-01-01"}]`,
		"secrets:\n  - db_password_v2\n  - s3-k8s-v1\n",
		`tokens = ["utf8mb4_bin", "x86_64-v2"]`,
		"cache_keys: ["+noise(22, 32)+"]",
		"GPG_KEYS=B42F6819007F00F88E364FD4036A9C25BF357DD4",
	)
	m := knowing()
	got := m.Value(map[string]any{"API_KEYS": noise(20, 24) + "," + noise(21, 32), "access_tokens": []any{looseKey, "word"}})
	if len(MasksOf(got)) != 3 {
		t.Errorf("got %v", got)
	}
}

func TestTheSignatureOfASignedURLIsMasked(t *testing.T) {
	signature := "«" + noise(23, 40) + "%2Bx%3D»"
	checkMasks(t,
		"https://shop.blob.example/a?sv=2022-11-02&sp=r&sig="+signature+"&se=2027-01-01",
		"SharedAccessSignature=sv=2022-11-02&sig="+signature+";BlobEndpoint=https://shop.example",
		`SAS="sig=`+signature+`&se=2027-01-01"`,
		`<a href="/a?sv=1&amp;sig=`+signature+`">`,
		`"/a?sv=1\u0026sig=`+signature+`\u0026sp=r"`,
		"(https://s3.example/a?X-Amz-Expires=60&X-Amz-Signature="+signature+").",
		"https://cdn.example/a?Expires=1&Signature=«"+noise(24, 40)+"~-__»&Key-Pair-Id=K2",

		`url + "&sig=" + urlencode(signature_v2)`,
		"/a?sig=${SAS_SIGNATURE_OF_THE_BLOB_2}&signature=put-the-signature-here",
		"verify(body,signature=expected_signature_sha256_v2)",
		"/a?sig="+strings.Repeat("X", 40),
	)
}

func TestTheValuesOfAKubernetesSecretAreMaskedInEachSyntax(t *testing.T) {
	checkMasks(t,
		"kind: Secret\nstringData:\n  dsn: «w1nter-is-here» # db\n  phrase: \"«open the #2 door»\"\n  host: db1.example.com\n  url: https://git.example/a/b\ntype: kubernetes.io/tls",
		"stringData:\r\n  a: '«w1nter-is-here»'\r\n  b: ${FROM_ENV}\r\n  c: {{ .Values.c | quote }}\r\n  d: changeme\r\nkind: \"Secret\"\r\n",
		"kind: Secret\nstringData:\n  one: |\n    «w1nter-is-here»\n  app.ini: |\n    [database]\n    dsn = «Zq7vN2xK9p»\n    grantAll(user2)\n    exec ./server --port 8080\n",
		`{"apiVersion":"v1","data":{"a":"«Zq7vN2xK»"},"kind":"Secret","metadata":{"name":"shopconfig2"}}`,
		"1\t{\n2\t  \"kind\": \"Secret\",\n3\t  \"stringData\": {\n4\t    \"a\": \"«w1nter}\\\"here»\",\n5\t    \"b\": \"«Zq7vN2xK»\",",
		`{"items":[{"data":{"a":"readable1"},"kind":"ConfigMap"},{"data":{"a":"«Zq7vN2xK»"},"kind":"Secret"}],"kind":"List"}`,
		`{"kind":"SecretList","items":[{"metadata":{"name":"shopconfig2"},"data":{"a":"«Zq7vN2xK»"}}]}`,
		`"last-applied": "{\"kind\":\"Secret\",\"stringData\":{\"a\":\"«w1nter-is-here»\"}}\n"`,
		`{"manifest":"kind: Secret\nstringData:\n  a: «w1nter-is-here»"}`,
		"kind: Secret\ndata:\n  {{ .Values.name }}: «Zq7vN2xK»\n",

		"kind: Secret\nstringData:\n  {{- range $k, $v := .Values.s }}\n  {{ $k }}: {{ $v | b64dec }}\n  {{- end }}\n",
		`{"kind":"ConfigMap","data":{"a":"readable1"},"owner":{"kind":"Secret"}}`,
		`{"kind":"SecretStore","data":{"a":"readable1"}}`,
		`{"kind": "Secret", "data": {"a": encode("readable1")}}`,
		"kind: SecretStore\nstringData:\n  a: readable1\n",
		"kind: Secret\nstringData:\n  a: ENC[AES256_GCM,data:Zq7v,type:str]\n  b: *anchor_2024\n",
	)
}

func TestAKubernetesSecretThatIsAValueIsMasked(t *testing.T) {
	const marked = `[{"data":{"a":"«Zq7vN2xK»"},"kind":"Secret","stringData":{"b":"«w1nter-is-here»","host":"db1.example"}},` +
		`{"items":[{"data":{"c":"«cG9zdGdyZXM=»"}}],"kind":"SecretList"},{"data":{"a":"readable1"},"kind":"ConfigMap"}]`
	var v any
	if err := json.Unmarshal([]byte(strings.NewReplacer("«", "", "»", "").Replace(marked)), &v); err != nil {
		t.Fatal(err)
	}
	m := knowing()
	masked, err := json.Marshal(m.Value(v))
	got := ReplaceMasks(string(masked), func(mask, _ string) string { return "«" + m.Restore(mask) + "»" })
	if err != nil || got != marked {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestOneWordDoesNotMakeAPassphraseAPlaceholder(t *testing.T) {
	checkMasks(t,
		"postgres://app:«KeepYourHandsOff»@db",
		"postgres://app:«SecretGardenParty»@db",
		"postgres://app:«KeepMySecret»@db",
		"postgres://app:«TopSecret»@db",
		"postgres://app:«YourMomLovesCats»@db",
		"amqp://app:«change-the-world»@mq",
		"DB_PASSWORD=«KeepYourHandsOff»",
		`password = "«MyDogRexBarks»"`,
		"postgres://app:«open-sesame-key»@db",
		"postgres://app:«open_sesame_key»@db",
		"postgres://app:«my-secret-garden»@db",
		"postgres://app:«super-secret-password»@db",
		"postgres://app:«your-mom-loves-cats»@db",
		"postgres://app:«fake-plastic-trees»@db",
		"postgres://app:«here-comes-my-girl»@db",
		"app:«mountain-pass»@tcp(db:3306)/shop",
		"sshpass -p '«open-sesame-key»' ssh host1",
		"DB_PASSWORD=«open-sesame-key»",
		"DB_PASS=«mountain-pass»",
		`password = "«KeepMySecret»"`,

		"postgres://user:password@localhost",
		"https://app:YOUR_API_KEY@host",
		"smtp://ann:your_gmail_app_password@host",
		"https://app:stripe_key_goes_here@host",
		"mysql://root:database_password@db",
		"mysql://root:not-a-real-password@db",
		`bigPass = []byte("PASS")`,
		`const SHADOW_PASS = "ShadowPass";`,
		`BOARDING_PASS = "boarding-pass"`,
		"GITHUB_TOKEN=your_github_pat",
		"ACCESS_TOKEN=your-jwt",
		"LICENSE_KEY=YOUR_LICENSE_CODE",
		`FORGOT_PASSWORD = "forgot-password"`,
		`WRONG_PASSWORD = "auth.invalid_credentials"`,
		"postgres://app:YourPasswordHere@db",
		"postgres://app:my-secret-pw@db",
		"postgres://app:REPORTING_DB_PASSWORD@db",
		"postgres://app:change-me-in-production@db",
		"API_KEY=replace-with-a-real-one",
		"API_KEY=dummy-for-local-runs",
		"CLIENT_SECRET=your-azure-client-id",
		`PASSWORD = "password_confirmation_field"`,
	)
}

func TestACommitNearAVendorsNameIsNoToken(t *testing.T) {
	const hex = "8f4b7f84864484a7bf31766abe9204da3cbe65b3"
	checkMasks(t,
		"uses: sourcegraph/scip-action@"+hex+" # v1",
		"repo: https://github.com/sourcegraph/conc\nrev: "+hex,
		"SOURCEGRAPH_COMMIT="+hex,
		"DATADOG_GIT_SHA="+hex,
		"DATADOG_RELEASE="+hex,
		"netlify_commit_ref: "+hex,
		"secret_scanner_commit: "+hex,

		"SOURCEGRAPH_TOKEN=«"+hex+"»",
		"SRC_ACCESS_TOKEN=«"+hex+"»",
		"Authorization: token «"+hex+"»",
		"use «sgp_"+hex+"» or «sgp_local_"+hex+"»",
		"API_KEY_RELEASE=«"+noise(25, 24)+"»",
		"DATADOG_API=«"+hex+"»",
	)
}

func TestCodeWithShortNamesIsNoCredential(t *testing.T) {
	checkMasks(t,
		"s3_secret = s3.get_v2(k)",
		"s3_secret = s3.get_v2(k, b1)",
		"s3_secret = s3.get_v2(\n    k)",
		"connect(secret=s3.get_v2(k))",
		"password = k8s.v1.pw(ns)[0];",
		"api_key = b64d(s3_k)",
		"secret = c.getS3ClientV2().k",
		`secret = m["s3"]["v2"]`,
		"secret = s3.key_v2",
		"secret = c.S3.KeyV2",
		"  password: e2e.s3_pw,",
		"$secret = $s3->get_v2($k);",

		"password = «Xk9(mQ2zR)»",
		"password: «ab1.cd2.ef3»",
		"db:\n  password: «p4ss.w0rd_x» # prod",
		"password: «Pa55[w0rd]»",
		"password = «q7.x2(k9»",
		"DB_PASSWORD=«s3.key_v2»",
		`secret = "«s3.get_v2(k)»"`,
	)
}

func TestOnlyAVendorsOwnFormIsCertain(t *testing.T) {
	if !Certain("sourcegraph-access-token") {
		t.Error("a review would not report a token that starts with sgp_")
	}
	for _, kind := range []string{kindPassword, kindGeneric, kindKubernetes, "url-password", "url-signature"} {
		if Certain(kind) {
			t.Errorf("a review would report %s as an added credential", kind)
		}
	}
}
