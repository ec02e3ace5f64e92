#!/bin/sh
# Writes ./secrets: a certificate authority, the servers' certificate, a password for each user, and their permissions.
set -eu

if [ $# -lt 3 ]; then
  echo "Usage: $0 LOOP HOST,HOST,HOST ROLE..." >&2
  exit 2
fi
loop=$1
hosts=$2
shift 2
for name in "$loop" "$@"; do
  case $name in
    '' | operator | supervisor | *[!A-Za-z0-9_-]*)
      echo "Cannot use \"$name\": names may hold only A-Z, a-z, 0-9, _ and -, and operator and supervisor are taken." >&2
      exit 2
      ;;
  esac
done
if [ -e secrets ]; then
  echo "./secrets exists. Move it away to make new ones." >&2
  exit 1
fi

here=$(cd "$(dirname "$0")" && pwd)
umask 077
mkdir secrets
cd secrets
echo '*' >.gitignore

names=
for host in $(echo "$hosts" | tr , ' '); do
  case $host in
    *:*) kind=IP ;;
    *[!0-9.]*) kind=DNS ;;
    *) kind=IP ;;
  esac
  names="${names:+$names,}$kind:$host"
done
cat >openssl.cnf <<END
[req]
distinguished_name = req
[authority]
basicConstraints = critical, CA:true
keyUsage = critical, keyCertSign
subjectKeyIdentifier = hash
[server]
subjectAltName = $names
extendedKeyUsage = serverAuth, clientAuth
authorityKeyIdentifier = keyid
END
for key in ca server; do openssl ecparam -name prime256v1 -genkey -noout -out $key.key; done
openssl req -config openssl.cnf -x509 -extensions authority -key ca.key -subj '/CN=Loopwright CA' -days 3650 -out ca.pem
openssl req -config openssl.cnf -new -key server.key -subj '/CN=Loopwright NATS' |
  openssl x509 -req -CA ca.pem -CAkey ca.key -CAcreateserial -extfile openssl.cnf -extensions server -days 825 -out server.pem
rm -f openssl.cnf ca.srl

# user NAME TEMPLATE
user() {
  openssl rand -hex 24 >"$1.password"
  sed -e '/^#/d' -e "s/<loop>/$loop/g" -e "s/<user>/$1/g" -e "s/<password>/$(cat "$1.password")/" "$here/users/$2.conf"
}
{
  echo 'authorization { users: ['
  user operator operator
  user supervisor supervisor
  for role in "$@"; do user "$role" role; done
  echo '] }'
} >users.conf

echo "Wrote ./secrets. Servers need ca.pem, server.pem, server.key and users.conf; a client, ca.pem and its password."
