// Signing keys and JWTs, made and checked with node:crypto alone.
import { constants, generateKeyPairSync, randomUUID, sign, verify } from "node:crypto";

const kinds = {
  RSA: ["rsa", { modulusLength: 2048 }],
  "weak RSA": ["rsa", { modulusLength: 1024 }],
  EC: ["ec", { namedCurve: "P-256" }],
  Ed25519: ["ed25519"],
};

const options = {
  PS256: { padding: constants.RSA_PKCS1_PSS_PADDING, saltLength: 32 },
  ES256: { dsaEncoding: "ieee-p1363" },
};

export const encoded = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
export const claimsOf = (token) => JSON.parse(Buffer.from(token.split(".")[1], "base64url"));
export const now = () => Math.floor(Date.now() / 1000);

export class Key {
  kid = randomUUID();

  constructor(kind = "EC") {
    Object.assign(this, generateKeyPairSync(...kinds[kind]));
  }

  jwk(half = this.publicKey) {
    return { ...half.export({ format: "jwk" }), kid: this.kid };
  }

  // `header` may lie about `alg`.
  sign(claims, alg = "ES256", header = {}) {
    const content = `${encoded({ alg, kid: this.kid, ...header })}.${encoded(claims)}`;
    const key = { key: this.privateKey, ...options[alg] };
    return `${content}.${sign(alg === "EdDSA" ? null : "sha256", Buffer.from(content), key).toString("base64url")}`;
  }

  hasSigned(token) {
    const at = token.lastIndexOf(".");
    const key = { key: this.publicKey, ...options.ES256 };
    return verify(
      "sha256",
      Buffer.from(token.slice(0, at)),
      key,
      Buffer.from(token.slice(at + 1), "base64url"),
    );
  }
}
