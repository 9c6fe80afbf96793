package main

import (
	"crypto/cipher"
	"crypto/rand"

	"github.com/emmansun/gmsm/sm4"
	"github.com/emmansun/gmsm/sm9"
)

// Each call expands its key and makes a new result, as on the Python side.
func bulkOperations() map[string]func() {
	message, key, nonce := make([]byte, 1<<20), make([]byte, 16), make([]byte, 12)
	must(rand.Read(message))
	gcm := func() cipher.AEAD { return must(cipher.NewGCM(must(sm4.NewCipher(key)))) }
	sealed := gcm().Seal(nil, nonce, message, nil)

	bob, master := []byte("bob@example.com"), must(sm9.GenerateEncryptMasterKey(rand.Reader))
	public, receiver := master.PublicKey(), must(master.GenerateUserKey(bob, 3))
	encrypt := func() []byte { return must(sm9.EncryptASN1(rand.Reader, public, bob, 3, message, nil)) }
	ciphertext := encrypt()

	return map[string]func(){
		"gcm-encrypt-1m": func() { gcm().Seal(nil, nonce, message, nil) },
		"gcm-decrypt-1m": func() { must(gcm().Open(nil, nonce, sealed, nil)) },
		"encrypt-1m":     func() { encrypt() },
		"decrypt-1m":     func() { must(sm9.DecryptASN1(receiver, bob, ciphertext)) },
	}
}
