package lab

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func (c *Cluster) login(user string, groups ...string) *rest.Config {
	c.t.Helper()
	cert, key := c.ca.issue(user, groups...)
	return &rest.Config{
		Host:            "https://" + c.Addr,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.ca.pem, CertData: cert, KeyData: key},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}
}

// ConfigAs logs in with every right under any user name. The user agent, up to its first slash,
// becomes the manager in managedFields.
func (c *Cluster) ConfigAs(user, userAgent string) *rest.Config {
	c.t.Helper()
	config := c.login(user, "system:masters")
	config.UserAgent = userAgent
	return config
}

// ClientAs is a clientset for ConfigAs.
func (c *Cluster) ClientAs(user, userAgent string) *kubernetes.Clientset {
	c.t.Helper()
	return c.clientFor(c.ConfigAs(user, userAgent))
}

func (c *Cluster) clientFor(config *rest.Config) *kubernetes.Clientset {
	c.t.Helper()
	client, err := kubernetes.NewForConfig(config)
	must(c.t, "making a client", err)
	return client
}

// ServiceAccountConfig logs in with a token of an existing ServiceAccount, which has only the rights bound to it.
func (c *Cluster) ServiceAccountConfig(namespace, name string) *rest.Config {
	c.t.Helper()
	token, err := c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(context.Background(), name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	must(c.t, "asking for a token", err)
	config := rest.AnonymousClientConfig(c.Config)
	config.BearerToken = token.Status.Token
	return config
}

// ServiceAccountKubeconfig returns the path of a kubeconfig for ServiceAccountConfig.
func (c *Cluster) ServiceAccountKubeconfig(namespace, name string) string {
	c.t.Helper()
	return WriteKubeconfig(c.t, map[string]*rest.Config{"lab": c.ServiceAccountConfig(namespace, name)})
}

// Via returns a copy of config that reaches its API server through a proxy.
func Via(proxy *Proxy, config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Host = "https://" + proxy.Addr
	return config
}

// WriteKubeconfig writes a kubeconfig with the given contexts, and returns its path.
// The context whose name sorts first is current.
func WriteKubeconfig(t T, contexts map[string]*rest.Config) string {
	t.Helper()
	file := clientcmdapi.NewConfig()
	for name, config := range contexts {
		file.Clusters[name] = &clientcmdapi.Cluster{Server: config.Host, CertificateAuthorityData: config.CAData}
		file.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: config.BearerToken, ClientCertificateData: config.CertData, ClientKeyData: config.KeyData}
		file.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	}
	file.CurrentContext = slices.Min(slices.Collect(maps.Keys(contexts)))
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, "writing a kubeconfig", clientcmd.WriteToFile(*file, path))
	return path
}
