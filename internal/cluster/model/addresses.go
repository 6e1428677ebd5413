package model

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Address is all that is kept of an env value: a host that may be a Service, a port, or both.
type Address struct {
	Container string
	// Variable is empty for a port in the container's arguments.
	Variable string
	// Host is empty for a lone port, which may be the container's own. Port is 0 if none is given.
	Host string
	Port int32
	// PortVariable is set if the port has a variable of its own, as DB_PORT beside DB_HOST.
	PortVariable string
	// Whole tells that the value has nothing but the address, so that a command can replace it.
	Whole bool
}

const (
	maxAddresses = 64
	hostForm     = `([a-z](?:[a-z0-9_-]{0,61}[a-z0-9])?(?:\.[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?){0,7})\.?`
)

// A value is read only if both its variable's name and its form say that it is an address. Whatever is in doubt is dropped.
var (
	addressName = regexp.MustCompile(`(?:^|_)(?:ADDR|ADDRESS(?:ES)?|HOST|HOSTNAME|URL|URI|ENDPOINT|SERVER|BROKER|DSN|BACKEND|UPSTREAM|SERVICE)S?(?:_?\d+)?$`)
	// hostName is for a bare word, which anything could be.
	hostName   = regexp.MustCompile(`(?:^|_)(?:HOST|HOSTNAME|(?:SERVICE|SERVER)_ADDR(?:ESS)?)$`)
	secretName = regexp.MustCompile(`PASS|PWD|SECRET|CRED|PRIVATE`)
	ownName    = regexp.MustCompile(`^HOST(?:NAME)?$|(?:^|_)(?:LISTEN|BIND|ADVERTISED?|PUBLIC|EXTERNAL|ALLOWED|VIRTUAL|NO_PROXY)_`)
	portName   = regexp.MustCompile(`(?:^|_)(?:PORTS?|LISTEN|BIND|ADDR|ADDRESS|URLS)$`)

	hostAndPort = regexp.MustCompile(`^` + hostForm + `(?::(\d{1,5}))?$`)
	urlStart    = regexp.MustCompile(`^(?:jdbc:|r2dbc:)?([a-z][a-z0-9]*)(?:\+[a-z0-9]+)?:///?`)
	goDSN       = regexp.MustCompile(`^[^@]*@tcp\(([^()@]+)\)/[^@]*$`)
	lonePort    = regexp.MustCompile(`^(?:(?:https?://)?(?:0\.0\.0\.0|\[::\]|\*|\+)?:)?(\d{2,5})$`)
	portFlag    = regexp.MustCompile(`(?i)[\w.-]*(?:port|listen|bind|addr|address)[= ](?:0\.0\.0\.0:|\[::\]:|:)?(\d{2,5})(?: |$)`)
)

// networkSchemes have a host where others, such as s3 and vault, have the name of a bucket or a secret.
var networkSchemes = strings.Fields("http https ws wss grpc grpcs dns tcp udp redis rediss postgres postgresql mysql mariadb sqlserver " +
	"mongodb amqp amqps nats kafka mqtt ldap ldaps smtp bolt neo4j clickhouse memcached")

var separators = strings.NewReplacer(".", "_", "-", "_")

func addressesOfPod(spec *corev1.PodSpec) (found []Address) {
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			found = append(found, addressesOf(&containers[i])...)
		}
	}
	return found
}

// addressesOf reads a container's literal env and its arguments.
func addressesOf(c *corev1.Container) (found []Address) {
	for _, v := range c.Env {
		name := strings.ToUpper(separators.Replace(v.Name))
		if v.Value == "" || secretName.MatchString(name) {
			continue
		}
		if m := lonePort.FindStringSubmatch(v.Value); m != nil && portName.MatchString(name) && portOf(m[1]) != 0 {
			found = append(found, Address{Container: c.Name, Variable: v.Name, Port: portOf(m[1]), Whole: m[1] == v.Value})
		}
		if !addressName.MatchString(name) || ownName.MatchString(name) {
			continue
		}
		for _, a := range addressesIn(v.Value, hostName.MatchString(name)) {
			a.Container, a.Variable = c.Name, v.Name
			found = append(found, a)
		}
	}
	found = joinPorts(found)
	for _, m := range portFlag.FindAllStringSubmatch(strings.Join(slices.Concat(c.Command, c.Args), " "), maxAddresses) {
		if port := portOf(m[1]); port != 0 && !secretName.MatchString(strings.ToUpper(m[0])) {
			found = append(found, Address{Container: c.Name, Port: port})
		}
	}
	return found[:min(len(found), maxAddresses)]
}

// addressesIn reads a URL, a list of host:port or, if bare is set, a host alone.
func addressesIn(value string, bare bool) (found []Address) {
	list, portless := value, bare && !strings.ContainsAny(value, ", ")
	if m := goDSN.FindStringSubmatch(value); m != nil {
		list, portless = m[1], false
	} else if m := urlStart.FindStringSubmatch(value); m != nil && (m[1] == "dns" || !strings.HasSuffix(m[0], "///")) {
		list, portless = authorityOf(value[len(m[0]):])
		portless = portless && slices.Contains(networkSchemes, m[1])
	} else if strings.Contains(value, "@") {
		return nil
	}
	for item := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == ' ' }) {
		m := hostAndPort.FindStringSubmatch(item)
		// What follows the first option, as in db:6379,password=a,b:1, may be part of it.
		if m == nil || portOf(m[2]) == 0 && (m[2] != "" || !portless || item != list) {
			break
		}
		if mayBeService(m[1]) {
			found = append(found, Address{Host: m[1], Port: portOf(m[2]), Whole: item == value})
		}
	}
	return found
}

// authorityOf gives the hosts of a URL without its scheme, and whether one can be trusted without a port.
func authorityOf(rest string) (hosts string, portless bool) {
	user, after, hasUser := strings.Cut(rest, "@")
	if hasUser {
		// With an unescaped password, or an @ in an option, there is no telling where the host is.
		if strings.ContainsAny(user, "/?#;&=, ") || strings.Contains(after, "@") {
			return "", false
		}
		rest = after
	}
	if end := strings.IndexAny(rest, "/?;"); end >= 0 {
		return rest[:end], true
	}
	return rest, !hasUser
}

var memberHost = regexp.MustCompile(`^[^.]+-\d+\.[^.]+\.[^.]+$`)

// mayBeService leaves out the hosts that cannot be in the cluster.
func mayBeService(host string) bool {
	labels := strings.Split(host, ".")
	return len(labels) <= 2 && host != "localhost" || slices.Contains(labels, "svc") || memberHost.MatchString(host)
}

// joinPorts gives DB_HOST the port in DB_PORT.
func joinPorts(all []Address) []Address {
	var joined []string
	for i, a := range all {
		prefix, ok := strings.CutSuffix(strings.TrimSuffix(a.Variable, "NAME"), "HOST")
		at := slices.IndexFunc(all, func(port Address) bool { return port.Host == "" && port.Whole && port.Variable == prefix+"PORT" })
		if ok && at >= 0 && a.Whole && a.Port == 0 {
			all[i].Port, all[i].PortVariable = all[at].Port, all[at].Variable
			joined = append(joined, all[at].Variable)
		}
	}
	return slices.DeleteFunc(all, func(a Address) bool { return slices.Contains(joined, a.Variable) })
}

// portOf gives 0 for what is no port.
func portOf(digits string) int32 {
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return 0
	}
	return int32(port)
}
