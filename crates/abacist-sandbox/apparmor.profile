# Lets abacist make user namespaces on Ubuntu 23.10 and later, and changes nothing else.
# Programs cannot use this: their seccomp filter refuses new namespaces.
#
#   abacist doctor --apparmor-profile | sudo tee /etc/apparmor.d/abacist
#   sudo apparmor_parser --replace /etc/apparmor.d/abacist

abi <abi/4.0>,
include <tunables/global>

profile abacist "/usr/local/bin/abacist" flags=(unconfined) {
  userns,

  include if exists <local/abacist>
}
