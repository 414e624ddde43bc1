"""One adapter for each host. Nothing else imports a host, and no adapter imports another."""
