use crate::harness::*;

fn with_template(template: &str) -> String {
    format!("client {{ network_interface = {template:?} }}")
}

#[track_caller]
fn render(template: &str) -> String {
    client(&with_template(template)).networks(&host())["default"].interface.clone()
}

#[track_caller]
fn addresses(steps: &str) -> String {
    render(&format!("{{{{ GetAllInterfaces | {steps} | join `address` ` ` }}}}"))
}

/// In the next three tests, the results are those of Nomad 1.11.3 on the same interfaces.
#[test]
fn sources_give_what_nomad_gives() {
    for (template, expected) in [
        ("GetPrivateIP", "172.16.0.9"),
        ("GetPrivateIPs", "172.16.0.9 10.1.2.3 192.168.7.1 100.64.0.7 fd00::5"),
        ("GetPublicIP", "93.184.216.5"),
        ("GetPublicIPs", "93.184.216.5 2a00:1::5"),
        ("GetInterfaceIP \"eth\"", "172.16.0.9"),
        ("GetInterfaceIP `dn0`", "192.168.7.1"),
        ("GetInterfaceIPs `lo`", "127.0.0.1 ::1"),
        ("GetDefaultInterfaces | join `address` `,`", "192.0.2.10,2001:db8::10,fe80::1"),
        ("GetPrivateInterfaces | join `address` `,`", "172.16.0.9,10.1.2.3,100.64.0.7,fd00::5"),
        ("GetPublicInterfaces | join `string` `,`", "93.184.216.5/28,2a00:1::5/64"),
        (". | unique `name` | join `name` `,`", "lo,eth0,eth1,dn0"),
    ] {
        assert_eq!(render(&format!("{{{{ {template} }}}}")), expected, "{template}");
    }
}

#[test]
fn steps_give_what_nomad_gives() {
    for (steps, expected) in [
        ("include `rfc` `6598|1918`", "100.64.0.7 10.1.2.3 172.16.0.9 192.168.7.1"),
        ("include `network` `192.0.2.0/24|10.0.0.0/8`", "192.0.2.10 10.1.2.3"),
        ("include `network` `10.1.2.0/24`", ""),
        ("include `flags` `loopback|up`", "127.0.0.1 ::1"),
        ("include `flags` `link-local unicast`", "fe80::1"),
        ("exclude `flags` `forwardable|up`", ""),
        ("include `size` `24`", "192.0.2.10 198.51.100.10 192.168.7.1"),
        ("include `address` `^10\\.`", "10.1.2.3"),
        ("include `type` `ipv6|unix`", "::1 2001:db8::10 fe80::1 2a00:1::5 fd00::5"),
        ("sort `type,-address` | limit 3", "198.51.100.10 192.168.7.1 192.0.2.10"),
        ("sort `type,size` | limit 3", "127.0.0.1 172.16.0.9 10.1.2.3"),
        ("offset -2", "fd00::5 192.168.7.1"),
    ] {
        assert_eq!(addresses(steps), expected, "{steps}");
    }
}

#[test]
fn arithmetic_and_attributes_give_what_nomad_gives() {
    let first = |steps: &str| render(&format!("{{{{ GetDefaultInterfaces | {steps} }}}}"));
    for (operation, expected) in [
        ("`address` `-11`", "192.0.1.255/24 2001:db8::5/64"),
        ("`network` `+258`", "192.0.2.2/24 2001:db8::102/64"),
        ("`network` `-1`", "192.0.2.255/24 2001:db8::ffff:ffff:ffff:ffff/64"),
        ("`mask` `29`", "192.0.2.8/24 2001:db8::/29"),
    ] {
        assert_eq!(first(&format!("limit 2 | math {operation} | join `string` ` `")), expected);
    }
    for (name, expected) in [
        ("hex", "c000020a"),
        ("netmask", "255.255.255.0"),
        ("octets", "192 0 2 10"),
        ("size", "256"),
        ("broadcast", "192.0.2.255"),
        ("uint32", "3221225994"),
    ] {
        assert_eq!(first(&format!("attr `{name}`")), expected);
    }
    let each = "{{ range GetPublicInterfaces }}{{ .Name }} {{ attr `first_usable` . }},{{ end }}";
    assert_eq!(render(each), "eth1 93.184.216.1,eth1 2a00:1::,");
}

#[test]
fn where_nomad_misbehaves_the_documented_meaning_holds() {
    assert_eq!(addresses("include `flags` `down`"), "192.168.7.1");
    assert_eq!(addresses("exclude `network` `0.0.0.0/0|2000::/3`"), "::1 fe80::1 fd00::5");
    assert_eq!(render("{{ GetInterfaceIP `eth0` }}"), "192.0.2.10");
}

#[test]
fn a_mistake_in_a_template_is_found_when_the_file_is_read() {
    for (template, cause) in [
        ("{{ GetPrivateIp }}", "\"GetPrivateIP\"?"),
        ("{{ GetPrivateIP", "malformed"),
        ("{{ GetInterfaceIP }}", "wrong number of arguments"),
        ("{{ GetPrivateIP | attr `name` }}", "pipe a list"),
        ("{{ . | include `name` `wg` | attr `adress` }}", "\"address\"?"),
        ("{{ . | include `netwrok` `10.0.0.0/8` }}", "\"network\"?"),
        ("{{ . | include `network` `10.0.0/8` }}", "not a CIDR"),
        ("{{ . | include `name` `(` }}", "regular expression"),
        ("{{ . | sort `szie` }}", "\"size\"?"),
        ("{{ range 1000000000 }}{{ end }}", "budget"),
        ("{{ define `a` }}{{ template `a` }}{{ end }}{{ template `a` }}", "cannot call"),
        ("{{ $x := `a` }}{{ range 60 }}{{ $x = print $x $x }}{{ end }}", "longer than"),
        (&format!("{{{{ `'` {}| len }}}}", "| js ".repeat(60)), "longer than"),
        ("{{ range 9999 }}text{{ end }}", "longer than"),
        ("{{ range 9999 }}{{ $_ := GetPrivateIP | len }}{{ end }}", "10000 steps"),
    ] {
        assert_one(&errors(load(&with_template(template))), &["agent.hcl:1:", cause]);
    }
}
