package main

import (
	"fmt"
	"os"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
)

const (
	usernameVariable = "REGISTRY_USERNAME"
	passwordVariable = "REGISTRY_PASSWORD"
)

// A login is the credentials for one registry.
type login struct {
	authenticator authn.Authenticator
	// source says in an error where they came from.
	source string
}

// findLogin prefers the variables to Docker's or Podman's config and its credential helpers.
func findLogin(repository name.Repository) (login, error) {
	username, password := os.Getenv(usernameVariable), os.Getenv(passwordVariable)
	if (username == "") != (password == "") {
		return login{}, fmt.Errorf("set both %s and %s, or neither", usernameVariable, passwordVariable)
	}
	if username != "" {
		return login{&authn.Basic{Username: username, Password: password}, "the login in " + usernameVariable + " and " + passwordVariable}, nil
	}
	stored, err := authn.DefaultKeychain.Resolve(repository)
	if err != nil {
		return login{}, fmt.Errorf("reading the login for %s from the Docker config: %w", repository.RegistryStr(), err)
	}
	if stored == authn.Anonymous {
		return login{stored, "no login"}, nil
	}
	return login{stored, "the login from the Docker config"}, nil
}

// Resolve makes a login an authn.Keychain.
func (l login) Resolve(authn.Resource) (authn.Authenticator, error) { return l.authenticator, nil }
