# Imitations of the official images, from a Debian made on this machine. The context is stand_ins.py's.
FROM stand-in-base AS python
ENV PATH=/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin
COPY etc /etc
ENV PIP_CERT=/etc/trusted.crt SSL_CERT_FILE=/etc/trusted.crt NODE_EXTRA_CA_CERTS=/etc/trusted.crt

# Both PostgreSQL and Redis. Python's stand-in must not get their libraries and locales.
FROM stand-in-base AS servers
RUN mkdir /etc/postgresql-common && echo create_main_cluster = false > /etc/postgresql-common/createcluster.conf \
    && apt-get update \
    && apt-get install --yes --no-install-recommends -o Dpkg::Options::=--force-confold postgresql-15 redis-server \
    && install --directory --owner postgres --mode 700 /var/lib/postgresql/data
ENV PATH=/usr/lib/postgresql/15/bin:/usr/bin:/bin PGDATA=/var/lib/postgresql/data
CMD set -e; \
    if [ ! -s $PGDATA/PG_VERSION ]; then \
        echo "$POSTGRES_PASSWORD" > ~/password; \
        initdb --no-sync --encoding UTF8 --username "$POSTGRES_USER" --pwfile ~/password; \
        echo "host all all all scram-sha-256" >> $PGDATA/pg_hba.conf; \
        echo "create database $POSTGRES_DB" | postgres --single postgres; \
    fi; \
    exec postgres -c listen_addresses='*'
STOPSIGNAL SIGINT
