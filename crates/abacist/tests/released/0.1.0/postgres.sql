--
-- PostgreSQL database dump
--

\restrict lIRw8sdx08SByYVi07mUk2SztqF7eMEA5ZTBXbuyzpeTBWhFj1F1RuyZL6MtVhc

-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: arrive(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.arrive() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    head chain;
    linked TEXT;
BEGIN
    IF EXISTS (SELECT FROM abandoned WHERE run_id = new.run_id) THEN
        RAISE 'the run is abandoned';
    END IF;
    INSERT INTO runs (id, owner, started_at, command, subject, status)
        SELECT new.run_id, new.owner, new.started_at, new.command, new.subject, 'unfinished'
        WHERE new.command IS NOT NULL ON CONFLICT DO NOTHING;
    INSERT INTO blobs SELECT new.blob, new.content WHERE new.blob IS NOT NULL ON CONFLICT DO NOTHING;
    INSERT INTO steps VALUES (new.run_id, new.position, new.body, new.blob) ON CONFLICT DO NOTHING;
    UPDATE runs SET status = new.status, result = new.result
        WHERE new.status IS NOT NULL AND id = new.run_id;
    INSERT INTO uses SELECT new.run_id, value FROM json_each(new.uses) ON CONFLICT DO NOTHING;
    IF new.link IS NOT NULL THEN
        SELECT * INTO head FROM chain ORDER BY position DESC LIMIT 1;
        new.place := coalesce(head.position, 0) + 1;
        linked := concat_ws(E'\n', coalesce(head.link, ''), new.place, 'run', new.run_id, new.started_at, new.digest);
        new.link := encode(sha256(convert_to(linked, 'UTF8')), 'hex');
        INSERT INTO chain VALUES (new.place, 'run', new.run_id, new.started_at, new.digest, new.link)
            ON CONFLICT (run_id) DO NOTHING;
    END IF;
    RETURN new;
END $$;


--
-- Name: claim(text, bigint, bigint[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.claim(name text, most bigint, own bigint[]) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
    place BIGINT := 0;
BEGIN
    WHILE place < most LOOP
        IF place <> ALL (own) THEN
            IF pg_try_advisory_lock(hashtextextended(name, place)) THEN
                RETURN place;
            END IF;
        END IF;
        place := place + 1;
    END LOOP;
    RETURN NULL;
END $$;


--
-- Name: instr(text, text); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.instr(whole text, part text) RETURNS integer
    LANGUAGE sql IMMUTABLE
    AS $$SELECT strpos(whole, part)$$;


--
-- Name: json_each(text); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.json_each(list text) RETURNS TABLE(value text)
    LANGUAGE sql IMMUTABLE
    AS $$SELECT json_array_elements_text(list::json)$$;


--
-- Name: json_extract(text, text); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.json_extract(object text, path text) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$SELECT object::json ->> substr(path, 3)$$;


--
-- Name: pace(text, double precision); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.pace(who text, price double precision) RETURNS double precision
    LANGUAGE plpgsql
    AS $$
DECLARE
    moment DOUBLE PRECISION := extract(epoch FROM clock_timestamp());
BEGIN
    INSERT INTO paces VALUES (who, moment + price) ON CONFLICT (owner) DO UPDATE
        SET paid_at = greatest(paces.paid_at, moment) + price WHERE paces.paid_at + price <= moment + 60;
    IF FOUND THEN
        RETURN 0;
    END IF;
    RETURN (SELECT paid_at + price - moment - 60 FROM paces WHERE owner = who);
END $$;


--
-- Name: take_a_turn(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.take_a_turn() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM pg_advisory_xact_lock('chain'::regclass::bigint);
    RETURN NULL;
END $$;


--
-- Name: unixepoch(text); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.unixepoch(modifier text) RETURNS numeric
    LANGUAGE sql STABLE
    AS $$SELECT extract(epoch FROM statement_timestamp())$$;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: _sqlx_migrations; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);


--
-- Name: abandoned; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.abandoned (
    run_id text NOT NULL COLLATE pg_catalog."C"
);


--
-- Name: blobs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.blobs (
    sha256 text NOT NULL,
    content bytea NOT NULL
);


--
-- Name: chain; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.chain (
    "position" bigint NOT NULL,
    kind text NOT NULL,
    run_id text COLLATE pg_catalog."C",
    "time" text NOT NULL COLLATE pg_catalog."C",
    digest text NOT NULL,
    link text NOT NULL
);


--
-- Name: digests; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.digests (
    run_id text NOT NULL COLLATE pg_catalog."C",
    body text NOT NULL
);


--
-- Name: eval_days; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.eval_days (
    key text NOT NULL,
    day text NOT NULL
);


--
-- Name: evals; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.evals (
    "position" bigint NOT NULL,
    id text NOT NULL,
    summary text NOT NULL,
    results text NOT NULL
);


--
-- Name: evals_position_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.evals ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.evals_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: examples; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.examples (
    "position" bigint NOT NULL,
    run_id text NOT NULL,
    body text NOT NULL,
    owner text NOT NULL
);


--
-- Name: examples_position_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.examples ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.examples_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: files; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.files (
    path text NOT NULL COLLATE pg_catalog."C",
    object text NOT NULL,
    bytes bigint NOT NULL,
    modified bigint NOT NULL
);


--
-- Name: flows; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.flows (
    identity text NOT NULL,
    run_id text NOT NULL COLLATE pg_catalog."C"
);


--
-- Name: incoming; Type: VIEW; Schema: public; Owner: -
--

CREATE VIEW public.incoming AS
 SELECT ''::text AS run_id,
    (0)::bigint AS "position",
    ''::text AS body,
    ''::text AS blob,
    '\x'::bytea AS content,
    ''::text AS uses,
    ''::text AS owner,
    ''::text AS started_at,
    ''::text AS command,
    ''::text AS subject,
    ''::text AS status,
    ''::text AS result,
    (0)::bigint AS place,
    ''::text AS digest,
    ''::text AS link;


--
-- Name: jobs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.jobs (
    "position" bigint NOT NULL,
    id text NOT NULL,
    owner text NOT NULL COLLATE pg_catalog."C",
    key text,
    kind text NOT NULL,
    language text NOT NULL,
    created_at text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL,
    request text,
    request_sha256 text NOT NULL,
    holder text,
    held_until bigint,
    deliveries bigint DEFAULT 0 NOT NULL,
    run_id text COLLATE pg_catalog."C",
    output text
);


--
-- Name: jobs_position_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.jobs ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.jobs_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: paces; Type: TABLE; Schema: public; Owner: -
--

CREATE UNLOGGED TABLE public.paces (
    owner text NOT NULL,
    paid_at double precision NOT NULL
);


--
-- Name: programs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.programs (
    "position" bigint NOT NULL,
    run_id text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL,
    body text NOT NULL
);


--
-- Name: programs_position_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.programs ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.programs_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: ratings; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.ratings (
    run_id text NOT NULL COLLATE pg_catalog."C",
    is_right boolean NOT NULL
);


--
-- Name: replies; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.replies (
    key text NOT NULL,
    body text NOT NULL
);


--
-- Name: reviews; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.reviews (
    "position" bigint NOT NULL,
    run_id text NOT NULL COLLATE pg_catalog."C",
    decision text
);


--
-- Name: reviews_position_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.reviews ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.reviews_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: runs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.runs (
    "position" bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    started_at text NOT NULL COLLATE pg_catalog."C",
    command text NOT NULL,
    subject text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL,
    result text COLLATE pg_catalog."C",
    owner text NOT NULL
);


--
-- Name: runs_position_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.runs ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.runs_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: spending; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.spending (
    owner text NOT NULL,
    period text NOT NULL,
    tokens bigint NOT NULL,
    cost double precision NOT NULL
);


--
-- Name: steps; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.steps (
    run_id text NOT NULL COLLATE pg_catalog."C",
    "position" bigint NOT NULL,
    body text,
    blob text,
    CONSTRAINT steps_check CHECK (((body IS NULL) <> (blob IS NULL)))
);


--
-- Name: tokens; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.tokens (
    name text NOT NULL COLLATE pg_catalog."C",
    sha256 text NOT NULL,
    created_at text NOT NULL,
    body text NOT NULL
);


--
-- Name: turns; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.turns (
    id bigint NOT NULL,
    session text NOT NULL,
    ended_at text NOT NULL,
    parent bigint,
    is_undone boolean DEFAULT false NOT NULL,
    body text NOT NULL,
    state text NOT NULL,
    owner text NOT NULL
);


--
-- Name: turns_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.turns ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME public.turns_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: unchained; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.unchained (
    "position" bigint,
    id text COLLATE pg_catalog."C"
);


--
-- Name: uses; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.uses (
    run_id text NOT NULL COLLATE pg_catalog."C",
    sha256 text NOT NULL
);


--
-- Name: writes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.writes (
    run_id text NOT NULL COLLATE pg_catalog."C",
    is_done boolean NOT NULL,
    by_run text COLLATE pg_catalog."C"
);


--
-- Data for Name: _sqlx_migrations; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public._sqlx_migrations (version, description, installed_on, success, checksum, execution_time) FROM stdin;
1	store	2026-12-31 05:13:55.637958+00	t	\\xf32f2e8deeca7a4e5f4387733d0521f475e333c73ffe7dc2b43b9fbba97a56912d085090978ffe653520962614601b68	49722077
\.


--
-- Data for Name: abandoned; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.abandoned (run_id) FROM stdin;
\.


--
-- Data for Name: blobs; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.blobs (sha256, content) FROM stdin;
79f076abdd19a752db7267bfff2f9022161d120dea919fdaca2ffdfc24ca8c96	\\x6b657074
2d1fd0086934aca9129323fd90ba6b15f8bf49189888307a3a0a743e9211d084	\\x72757368
6377426c7f20be64094a16f1ca520ce5d182dbee213dc609d6722e73de2fa2b1	\\x54686973206973206f6e6520737465702c20706c616365642c206f662061206c6172676572207461736b3a204f726465722c20616e642068616c7665
fc9a53b9b1821418615eb8c343e9b0e2fdc5c1fbbb33106dbe4f45a1ed7470b3	\\x54686973206973206f6e6520737465702c2068616c662c206f662061206c6172676572207461736b3a204f726465722c20616e642068616c7665
\.


--
-- Data for Name: chain; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.chain ("position", kind, run_id, "time", digest, link) FROM stdin;
1	run	10e57fd522f8cccf	2026-12-31T05:13:09.798166865Z	b84c7383ad292ad8517bf81026570834848ed3b7efb2d7bed62facc28cbcc66e	005bf71c512fa3337f78ae104534a4fd3302c99d7347eb5633338023a7811cbb
2	run	1f9ae4c6af786174	2026-12-31T05:13:34.337863493Z	52288507d3d46d8060183b91f108a7fdab23792b244989240ae4d8d1c943c28b	304b6ffce0307f3a13a1bc68219679d3a4f872dd53f0ef88f5fdd8b105956cd3
3	run	398da86c5acfe1ad	2026-12-31T05:13:34.718783053Z	603997330bfc7a5122beaef7fe28bb7e9953e4523a66cabe6379a8293797a99c	18a2b42a5777284cd34f1e02cf18652fb1c91e87872e10ed5709769a1530156d
4	run	273a690f251b2be6	2026-12-31T05:13:35.183768432Z	d2092c7996a84494fd3da82343f897f875be177838ecda7e8ad67d7c328fa2bd	4dcbe34b41f539c75d8e86da5cdd8c4f06252951091403d470dcd8c5105d98c5
5	run	9eb1d2d8d25c79eb	2026-12-31T05:13:35.712004272Z	43e7b55c0aa4b781b515a56d27804d6b68dba773c186e9f6510eee79395a9272	280bd3f9ef68b965680f0ac97fb4d379dac0a22333697cfbcf7b8bcc2ba022fd
6	run	b0f7245c83e5541c	2026-12-31T05:13:36.232179955Z	7133c649541749e05cf56f3edcda16807ddc6576c1878421c05b7c71f998865c	e9c91fc82a6b4b8d9e04cb0aec7efd1a5ea9905c871e428ade8dc16c65fce5a9
7	run	aa2e09ce834d7c12	2026-12-31T05:13:36.708203741Z	f6c25915ad895bba50404c1061f5b195fc32681fb72b76bfe18667a156c19d66	0c5273faaa3f00fbfd55f86631b845c03299013e3069ccfd20a035d0dbd0812e
8	run	b77f19bbf7b4b9ba	2026-12-31T05:13:43.614071668Z	1a705330ccf718f6880d54a41b48ab2768aa6dc97c1f1b11473e4bf33b02c2c2	6142ebad4f48a9a6f433b7e02765464b3efbf61bae26564465959c0cdc04d569
9	run	9d0d402484887a77	2026-12-31T05:13:53.076578262Z	e8a55106547d59dd8599d90a4877dd4475b805d67c26e5f30c4fdd2f3fa58554	bcb123303c5f0c00dd0e344a9859137cd78cf1769a0d51b6d6b093c8efc5785a
10	run	6e7675d8ebbee0e2	2026-12-31T05:13:53.131514644Z	86caed1d3bb4e2efa1f0d45045d97262794c1177e36cbf5f02fe0ef1abc79424	8f4857a8da896be27c4ea43164daf77da5fcbd72f0b4b976d9692cd78d7cf5d8
11	run	efd1931622c3d591	2026-12-31T05:13:43.610945781Z	eaac5f7ea95d2e34bbd9bb760874810ed0b73a974cf40ca553ea55d6c9010630	4b899fbac01aa81cf8979e9a68a5d307ba0b151b6e782cb32d517b0c13893068
12	run	76c2c296546ab334	2026-12-31T05:13:53.226109657Z	3971da812f00bd5a15a6dcfd487707c0cfe0ced1468a55f4522f45316960c103	54b9318059b8c80e26939684721f0053b84cdc7fda13de238beb026fb5bded2e
13	run	1bb36c15e89763d6	2026-12-31T05:13:53.589770976Z	463652edcf6a18fcce734dc5f3d6c3d767d159987ac22885049f6a50e5bc9c6c	20c1ff9b44809060ad228317dd10c886799cd9b8ef60065b0c75383e76a18a06
14	run	91d67303100c2280	2026-12-31T05:13:53.222946404Z	df6f418b38994e9802f006bf832b510d7c6adc790026441645e8784a746f065f	105488f85202f179edb3e450aeaaa17bd11533f1fe3aa5eb9c5d0ed2df39e996
15	run	581b7a405adc0d11	2026-12-31T05:13:54.089464044Z	5fd780a46c4dbee78c737ebcf466097c78f60f579b9ef44c53eae784597d29d0	c557d937339604efbda8ed637bc21f01400ecea4babc0be2b2ef9b91691811d3
16	run	29aa1f54fef412b7	2026-12-31T05:13:54.468095273Z	d1d200c187fa642383520fdb63a9ee5acd1497eeea04375a896655b11d385939	e7e3962566956fdc3241c5c5a4eb4ae2594c5e1d9b63aa7413d441073bcf953b
17	run	8469e432bbf7ec6f	2026-12-31T05:13:54.072070114Z	c6af3cfb4dbc1d2b99bd37e5577f1d40395706b677d31859176bc6832a25b79c	e1bafd87b78a06c2f87dfd29f03b9e32b170532ffca17b54458682c61cc6a223
18	run	de6ed850a347648a	2026-12-31T05:13:54.572060076Z	cf07131a12d4620a8422852feda47c15069c68d3a394fe6c353b753641b0e38b	e249fd39a29574186e556568d75ef5ade361aec28c28a489f050fe299eee71a2
19	run	26ba074b354e71ce	2026-12-31T05:13:54.626420889Z	d477e6b54bf343581e1531dd618f81472df0e3e5830d1089ab2e55b153452653	6221bc6864195bdc3daa15c16819ec622aa4c10c760611cd3ef64fad4b345342
\.


--
-- Data for Name: digests; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.digests (run_id, body) FROM stdin;
\.


--
-- Data for Name: eval_days; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.eval_days (key, day) FROM stdin;
ba801b7e7c6419fb66e51ec72ae8e3631dff1c50a0cee45493e159de09762ce5	2026-12-31
e693dc5aef3a0ca8a0a459d97c61cc6e736bef8655a46cc8344b391854c6661e	2026-12-31
\.


--
-- Data for Name: evals; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.evals ("position", id, summary, results) FROM stdin;
1	3a832ee9c337de29	{"id":"3a832ee9c337de29","ended_at":"2026-12-31T05:13:54.641999348Z","sets":["set"],"method":"abacist","model":"openai/fixture at http://127.0.0.1:38771/v1","configuration":"37b09e586a21","right":{"count":1,"of":2,"share":0.5,"interval":[0.09453120463920085,0.9054687953607992]},"usage":{"model_calls":2,"input_tokens":2318,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":24,"cost_usd":null}}	[{"format":1,"configuration":"37b09e586a21","set":"set","line":1,"input":"Six times seven?","target":{"type":"integer","value":42,"text":"42"},"verdict":"right","result":{"type":"integer","value":42,"text":"42"},"confident":false,"leader":null,"leader_is_right":false,"error":null,"error_kinds":[],"programs":1,"programs_ok":1,"samples_taken":1,"samples":[{"sample":1,"approach":"usual","doubts":[],"result":{"type":"integer","value":42,"text":"42"},"is_right":true}],"run":"de6ed850a347648a","cached_replies":0,"usage":{"model_calls":1,"input_tokens":1160,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":12,"cost_usd":null},"timing":{"generation_ms":7.247,"execution_ms":1.617,"overhead_ms":33.873},"elapsed_ms":55.749},{"format":1,"configuration":"37b09e586a21","set":"set","line":2,"input":"Two?","target":{"type":"integer","value":2,"text":"2"},"verdict":"wrong","result":{"type":"integer","value":3,"text":"3"},"confident":false,"leader":null,"leader_is_right":false,"error":null,"error_kinds":[],"programs":1,"programs_ok":1,"samples_taken":1,"samples":[{"sample":1,"approach":"usual","doubts":[],"result":{"type":"integer","value":3,"text":"3"},"is_right":false}],"run":"26ba074b354e71ce","cached_replies":0,"usage":{"model_calls":1,"input_tokens":1158,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":12,"cost_usd":null},"timing":{"generation_ms":3.38,"execution_ms":1.783,"overhead_ms":7.548},"elapsed_ms":22.151}]
\.


--
-- Data for Name: examples; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.examples ("position", run_id, body, owner) FROM stdin;
1	10e57fd522f8cccf	{"id":"10e57fd522f8cccf","question":"What is 20% tax on the skus over 2?","program":{"language":"python","source":"rate = 0.2\\nanswer = sales[sales.sku > 2].amount.sum() * rate"},"day":"2026-12-31","data":["sales"]}	
\.


--
-- Data for Name: files; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.files (path, object, bytes, modified) FROM stdin;
\.


--
-- Data for Name: flows; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.flows (identity, run_id) FROM stdin;
4d145cf790f34bf2a38047ea29decbcd2ea0e53796392b19bedd4a519f91b3fa	efd1931622c3d591
7b0bf7cc5eef42e40827ae613ced4a9bdff5f296f4429feb47ee6300f74997ad	8469e432bbf7ec6f
a36d6e187462c3a2beebbd22368f4fe1e3c937e9f94ebf7ccc1ee595a8addc45	91d67303100c2280
\.


--
-- Data for Name: jobs; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.jobs ("position", id, owner, key, kind, language, created_at, status, request, request_sha256, holder, held_until, deliveries, run_id, output) FROM stdin;
\.


--
-- Data for Name: paces; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.paces (owner, paid_at) FROM stdin;
\.


--
-- Data for Name: programs; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.programs ("position", run_id, key, body) FROM stdin;
1	10e57fd522f8cccf	471b40b3033602301ae68dbd9252109705ebe327d8ca3652f35088a5d034d23c	{"language":"python","source":"rate = 0.2\\nanswer = sales[sales.sku > 2].amount.sum() * rate"}
2	1f9ae4c6af786174	63b21e11a418d57b803f656c4073af7e02dcf438add68d3a3f23042609438ea0	{"language":"python","source":"len(sales)"}
\.


--
-- Data for Name: ratings; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.ratings (run_id, is_right) FROM stdin;
10e57fd522f8cccf	t
\.


--
-- Data for Name: replies; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.replies (key, body) FROM stdin;
484d67eaaaad0a39fddcd1fd56e1d490e69ab543a9d58356d449d81303fa3973	{"text":"```python\\n6 * 7\\n```","finish":"complete","usage":{"model_calls":1,"input_tokens":1160,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":12,"cost_usd":null}}
dad562e12e2ac183336d968c7517465a5851194582a7b0cdb8baab2e32246dcb	{"text":"```python\\n1 + 2\\n```","finish":"complete","usage":{"model_calls":1,"input_tokens":1158,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":12,"cost_usd":null}}
\.


--
-- Data for Name: reviews; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.reviews ("position", run_id, decision) FROM stdin;
\.


--
-- Data for Name: runs; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.runs ("position", id, started_at, command, subject, status, result, owner) FROM stdin;
1	10e57fd522f8cccf	2026-12-31T05:13:09.798166865Z	ask	What is 20% tax on the skus over 2?	answered	0.85	
2	1f9ae4c6af786174	2026-12-31T05:13:34.337863493Z	ask	How many sales?	answered	2	
3	398da86c5acfe1ad	2026-12-31T05:13:34.718783053Z	exec	rate = 3\nsales.loc[0, 'amount'] = 20\nopen('kept.txt', 'w').write('kept')\nrate	ok	3	
4	273a690f251b2be6	2026-12-31T05:13:35.183768432Z	ask	Twice the rate?	answered	6	
5	9eb1d2d8d25c79eb	2026-12-31T05:13:35.712004272Z	ask	Order one	ok	\N	
6	b0f7245c83e5541c	2026-12-31T05:13:36.232179955Z	ask	Order one	ok	\N	
7	aa2e09ce834d7c12	2026-12-31T05:13:36.708203741Z	exec	echo hello >new.txt	ok	\N	
8	efd1931622c3d591	2026-12-31T05:13:43.610945781Z	flow	/proc/self/cwd/stopped.toml	failed	\N	
9	b77f19bbf7b4b9ba	2026-12-31T05:13:43.614071668Z	exec	SELECT region FROM sales ORDER BY amount DESC LIMIT 1	ok	North	
10	9d0d402484887a77	2026-12-31T05:13:53.076578262Z	exec	# café   café 売上 \\ \t.\norder(best)	ok	42	
11	6e7675d8ebbee0e2	2026-12-31T05:13:53.131514644Z	exec	placed // 0	failed	\N	
12	91d67303100c2280	2026-12-31T05:13:53.222946404Z	flow	/proc/self/cwd/waiting.toml	failed	\N	
13	76c2c296546ab334	2026-12-31T05:13:53.226109657Z	exec	open('note.txt', 'w').write('rush'); sales[sales.amount > 5]	ok	| region | sku | amount | day |\n| --- | --- | --- | --- |\n| North | 1.1 | 10.5 | 2026-11-03 |	
14	1bb36c15e89763d6	2026-12-31T05:13:53.589770976Z	ask	Order for the large sale	ok	\N	
15	8469e432bbf7ec6f	2026-12-31T05:13:54.072070114Z	ask	Order, and halve	failed	\N	
16	581b7a405adc0d11	2026-12-31T05:13:54.089464044Z	ask	Order it.	answered	42	
17	29aa1f54fef412b7	2026-12-31T05:13:54.468095273Z	ask	Halve placed.	failed	\N	
18	de6ed850a347648a	2026-12-31T05:13:54.572060076Z	ask	Six times seven?	answered	42	
19	26ba074b354e71ce	2026-12-31T05:13:54.626420889Z	ask	Two?	answered	3	
\.


--
-- Data for Name: spending; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.spending (owner, period, tokens, cost) FROM stdin;
\.


--
-- Data for Name: steps; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.steps (run_id, "position", body, blob) FROM stdin;
10e57fd522f8cccf	1	{"step":"started","job":{"command":"ask","question":"What is 20% tax on the skus over 2?","model":"openai/fixture","answer_type":null},"inputs":[],"seed":3240140390721479,"abacist_version":"0.1.0"}	\N
10e57fd522f8cccf	2	{"step":"attached","data":{"files":[{"origin":"sales.csv","sha256":"63bf09f39fe371edd3e136c1b7f4fc2cfcc6bcf9362c0a22315bcb8ce5875d7e","name":"sales","file":null,"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}]}],"flags":[],"database":null}}	\N
10e57fd522f8cccf	3	{"step":"chose","language":"python","reason":"no rule suggests another"}	\N
10e57fd522f8cccf	4	{"step":"prompted","attempt":1,"template":{"name":"python-tables","version":1,"sha256":"48480eb7e295bd181d0e40dc7c9769758403ae352031f1ed353584638a8f12b6"},"model":"openai/fixture at http://127.0.0.1:38771/v1","prompt":{"messages":[{"role":"system","content":"Answer the question with a short Python program that uses pandas. Use the exact names of the table and its columns. Store the result in a variable named answer. Each table is already loaded, as a pandas DataFrame in the variable of its name.\\nWhere one of these suits the problem better, you may write in it instead, in a block tagged with its name: javascript, sql, bash, formula.\\nIf there is nothing to compute, reply NO COMPUTATION. If facts are lacking, invent none: reply MISSING FACTS and name them."},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable orders (840 rows):\\n- order_id: integer, 1 to 840\\n- placed: date, 2023-01-02 to 2024-03-07\\n- city: text, one of 'Lyon', 'Oslo', 'Porto'\\n- item: text, such as 'Lamp', 'Desk', 'Stool'\\n- \\"Unit price\\": decimal, in €, 4.50 to 320.00\\n- quantity: integer, 1 to 12\\n\\nProblem: Which city had the highest revenue?"},{"role":"assistant","content":"```python\\nrevenue = orders[\\"Unit price\\"] * orders[\\"quantity\\"]\\nanswer = revenue.groupby(orders[\\"city\\"]).sum().idxmax()\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable orders (840 rows):\\n- order_id: integer, 1 to 840\\n- placed: date, 2023-01-02 to 2024-03-07\\n- city: text, one of 'Lyon', 'Oslo', 'Porto'\\n- item: text, such as 'Lamp', 'Desk', 'Stool'\\n- \\"Unit price\\": decimal, in €, 4.50 to 320.00\\n- quantity: integer, 1 to 12\\n\\nProblem: How many desks were sold last month?"},{"role":"assistant","content":"```python\\nimport pandas as pd\\nfrom datetime import date\\nlast_month = pd.Period(date.today(), \\"M\\") - 1\\nrows = orders[(orders[\\"item\\"] == \\"Desk\\") & (orders[\\"placed\\"].dt.to_period(\\"M\\") == last_month)]\\nanswer = rows[\\"quantity\\"].sum()\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: How many runners are from the ridge club?"},{"role":"assistant","content":"```python\\nrows = race[race[\\"Club\\"] == \\"Ridge\\"]\\nanswer = len(rows)\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: Who has the most points?"},{"role":"assistant","content":"```python\\nrows = race.sort_values(\\"Points\\", ascending=False)\\nanswer = rows[\\"Runner\\"].iloc[0]\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: Which club does Jun Sato run for?"},{"role":"assistant","content":"```python\\nrows = race[race[\\"Runner\\"] == \\"Jun Sato\\"]\\nanswer = rows[\\"Club\\"].iloc[0]\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: Who is listed after Mia Holm?"},{"role":"assistant","content":"```python\\nposition = race[\\"Runner\\"].tolist().index(\\"Mia Holm\\")\\nanswer = race[\\"Runner\\"].iloc[position + 1]\\n```"},{"role":"user","content":"Today is Thursday 2026-12-31.\\n\\nTable sales (2 rows):\\n- region: text, one of 'North', 'South'\\n- sku: decimal, 1.10 to 2.25\\n- amount: decimal, 4.25 to 10.50\\n- day: date, 2026-11-03 to 2026-11-20\\n\\nProblem: What is 20% tax on the skus over 2?"}],"stable_prefix":13,"max_output_tokens":2048,"temperature":0.0,"stop":["```output"],"seed":null}}	\N
10e57fd522f8cccf	5	{"step":"replied","reply":{"text":"```python\\nrate = 0.2\\nanswer = sales[sales.sku > 2].amount.sum() * rate\\n```","finish":"complete","usage":{"model_calls":1,"input_tokens":1331,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":33,"cost_usd":null}},"cached":false,"elapsed_ms":5.249}	\N
10e57fd522f8cccf	6	{"step":"extracted","program":{"language":"python","source":"rate = 0.2\\nanswer = sales[sales.sku > 2].amount.sum() * rate"},"rule":"one python block"}	\N
10e57fd522f8cccf	7	{"step":"executed","request":{"program":{"language":"python","source":"rate = 0.2\\nanswer = sales[sales.sku > 2].amount.sum() * rate"},"args":[],"inputs":[{"path":"sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"},{"path":"sales.parquet","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.parquet"},{"path":"work/sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"}],"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}],"limits":{"timeout_ms":60000,"memory_bytes":1073741824,"disk_bytes":268435456,"output_bytes":1048576,"processes":64,"files":10000},"grants":{"hosts":[],"mounts":[],"functions":[]},"session":null,"seed":3240140390721479,"policy":"strict","allow_imports":[],"answering":true},"execution":{"status":"ok","language":"python","result":{"type":"number","value":0.8500000000000001,"text":"0.85"},"stdout":"","stderr":"","exit_code":0,"artifacts":[],"error":null,"usage":{"wall_ms":32.143,"cpu_ms":30.544,"peak_memory_bytes":55283712},"isolation":"namespaces","toolchain":"python 3.13.16, numpy 2.5.4, pandas 3.0.6","warnings":[]}}	\N
10e57fd522f8cccf	8	{"step":"weighed","sample":1,"doubts":[],"chance":0.610639233949222}	\N
10e57fd522f8cccf	9	{"step":"finished","outcome":{"kind":"answered","detail":{"type":"number","value":0.8500000000000001,"text":"0.85"}},"timing":{"generation_ms":5.249,"execution_ms":32.143,"overhead_ms":24335.864}}	\N
1f9ae4c6af786174	1	{"step":"started","job":{"command":"ask","question":"How many sales?","model":"openai/fixture","answer_type":"integer","schema":{"type":"integer","minimum":0.5,"examples":[1,null,true]}},"inputs":[],"seed":4453982328914671,"abacist_version":"0.1.0"}	\N
1f9ae4c6af786174	2	{"step":"attached","data":{"files":[{"origin":"sales.csv","sha256":"63bf09f39fe371edd3e136c1b7f4fc2cfcc6bcf9362c0a22315bcb8ce5875d7e","name":"sales","file":null,"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}]}],"flags":[],"database":null}}	\N
1f9ae4c6af786174	3	{"step":"chose","language":"python","reason":"the template is for it"}	\N
1f9ae4c6af786174	4	{"step":"prompted","attempt":1,"template":{"name":"brief","version":3,"sha256":"3a817bdbed15b0ffd7e911703c43968883dfc378f90b9615668b949606e470dc"},"model":"openai/fixture at http://127.0.0.1:38771/v1","prompt":{"messages":[{"role":"system","content":"Be brief. Each table is already loaded, as a pandas DataFrame in the variable of its name.\\nIf there is nothing to compute, reply NO COMPUTATION. If facts are lacking, invent none: reply MISSING FACTS and name them."},{"role":"user","content":"Date: Friday 2024-03-08\\nProblem: What day of the week will it be 45 days from now?"},{"role":"assistant","content":"```python\\nfrom datetime import date, timedelta\\n# The date is 2024-03-08, and we add 45 days to it.\\nlater = date(2024, 3, 8) + timedelta(days=45)\\nanswer = later.strftime(\\"%A\\")\\n```"},{"role":"user","content":"Date: Friday 2024-03-08\\nProblem: How many numbers from 1 to 500 are divisible by 7 but not by 3?"},{"role":"assistant","content":"```python\\n# Keep the numbers from 1 to 500 that are divisible by 7 but not by 3.\\nmatches = [n for n in range(1, 501) if n % 7 == 0 and n % 3 != 0]\\nanswer = len(matches)\\n```"},{"role":"user","content":"Date: Friday 2024-03-08\\nProblem: Imran buys 4 notebooks at $2.75 each and a pen that costs twice as much as a notebook. He pays with a $20 bill. How much change does he get?"},{"role":"assistant","content":"```python\\n# A notebook costs $2.75.\\nnotebook_price = 2.75\\n# Imran buys 4 notebooks, so they cost 4 times the price of one notebook.\\nnotebooks_cost = 4 * notebook_price\\n# The pen costs twice as much as a notebook.\\npen_cost = 2 * notebook_price\\n# In total, he spends the cost of the notebooks plus the cost of the pen.\\ntotal_cost = notebooks_cost + pen_cost\\n# He pays with a $20 bill, so his change is 20 minus the total cost.\\nchange = 20 - total_cost\\nanswer = change\\n```"},{"role":"user","content":"Date: Friday 2024-03-08\\nProblem: A library had 1,250 books. It gave away 12% of them, and then shared the rest equally among 4 rooms. How many books are in each room?"},{"role":"assistant","content":"```python\\n# The library had 1250 books.\\nbooks = 1250\\n# It gave away 12% of the books.\\ngiven_away = books * 0.12\\n# The books left are the books it had minus the books it gave away.\\nbooks_left = books - given_away\\n# The books left are shared equally among 4 rooms, so we divide by 4.\\nbooks_per_room = books_left / 4\\nanswer = books_per_room\\n```"},{"role":"user","content":"Date: Friday 2024-03-08\\nProblem: Noor is 5 years older than Leo. Leo is three times as old as Kit, who is 4. What will the sum of their ages be in 2 years?"},{"role":"assistant","content":"```python\\n# Kit is 4 years old.\\nkit = 4\\n# Leo is three times as old as Kit.\\nleo = 3 * kit\\n# Noor is 5 years older than Leo.\\nnoor = leo + 5\\n# In 2 years, each of them will be 2 years older.\\nsum_of_ages = (kit + 2) + (leo + 2) + (noor + 2)\\nanswer = sum_of_ages\\n```"},{"role":"user","content":"Date: Friday 2024-03-08\\nProblem: A cyclist rides 14 km twice a day, 5 days a week. Her brother rides half as far. How many more km does she ride than he does in 3 weeks?"},{"role":"assistant","content":"```python\\n# She rides 14 km twice a day, so she rides 2 times 14 km each day.\\nkm_per_day = 2 * 14\\n# She rides 5 days a week, so we multiply by 5.\\nkm_per_week = km_per_day * 5\\n# In 3 weeks, she rides 3 times as far as in one week.\\nher_km = km_per_week * 3\\n# Her brother rides half as far as she does.\\nhis_km = her_km / 2\\n# To find how many more km she rides, we subtract his distance from her distance.\\ndifference = her_km - his_km\\nanswer = difference\\n```"},{"role":"user","content":"Today is Thursday 2026-12-31.\\n\\nTable sales (2 rows):\\n- region: text, one of 'North', 'South'\\n- sku: decimal, 1.10 to 2.25\\n- amount: decimal, 4.25 to 10.50\\n- day: date, 2026-11-03 to 2026-11-20\\n\\nProblem: How many sales?\\nThe answer must be of type integer.\\nThe answer must fit this JSON Schema: {\\"type\\":\\"integer\\",\\"minimum\\":0.5,\\"examples\\":[1,null,true]}"}],"stable_prefix":13,"max_output_tokens":2048,"temperature":0.0,"stop":["```output"],"seed":null}}	\N
1f9ae4c6af786174	5	{"step":"replied","reply":{"text":"```python\\nlen(sales)\\n```","finish":"complete","usage":{"model_calls":1,"input_tokens":1251,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":13,"cost_usd":null}},"cached":false,"elapsed_ms":4.334}	\N
1f9ae4c6af786174	6	{"step":"extracted","program":{"language":"python","source":"len(sales)"},"rule":"one python block"}	\N
1f9ae4c6af786174	7	{"step":"executed","request":{"program":{"language":"python","source":"len(sales)"},"args":[],"inputs":[{"path":"sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"},{"path":"sales.parquet","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.parquet"},{"path":"work/sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"}],"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}],"limits":{"timeout_ms":60000,"memory_bytes":1073741824,"disk_bytes":268435456,"output_bytes":1048576,"processes":64,"files":10000},"grants":{"hosts":[],"mounts":[],"functions":[]},"session":null,"seed":4453982328914671,"policy":"strict","allow_imports":[],"answering":true},"execution":{"status":"ok","language":"python","result":{"type":"integer","value":2,"text":"2"},"stdout":"","stderr":"","exit_code":0,"artifacts":[],"error":null,"usage":{"wall_ms":15.807,"cpu_ms":14.942,"peak_memory_bytes":54382592},"isolation":"namespaces","toolchain":"python 3.13.16, numpy 2.5.4, pandas 3.0.6","warnings":[]}}	\N
1f9ae4c6af786174	8	{"step":"weighed","sample":1,"doubts":[],"chance":0.610639233949222}	\N
1f9ae4c6af786174	9	{"step":"finished","outcome":{"kind":"answered","detail":{"type":"integer","value":2,"text":"2"}},"timing":{"generation_ms":4.334,"execution_ms":15.807,"overhead_ms":318.374}}	\N
398da86c5acfe1ad	1	{"step":"started","job":{"command":"exec","program":{"language":"python","source":"rate = 3\\nsales.loc[0, 'amount'] = 20\\nopen('kept.txt', 'w').write('kept')\\nrate"}},"inputs":[],"seed":8851018213451098,"abacist_version":"0.1.0"}	\N
398da86c5acfe1ad	2	{"step":"attached","data":{"files":[{"origin":"sales.csv","sha256":"63bf09f39fe371edd3e136c1b7f4fc2cfcc6bcf9362c0a22315bcb8ce5875d7e","name":"sales","file":null,"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}]}],"flags":[],"database":null}}	\N
398da86c5acfe1ad	3	{"step":"joined","session":"budget"}	\N
398da86c5acfe1ad	4	{"step":"executed","request":{"program":{"language":"python","source":"rate = 3\\nsales.loc[0, 'amount'] = 20\\nopen('kept.txt', 'w').write('kept')\\nrate"},"args":[],"inputs":[{"path":"sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"},{"path":"sales.parquet","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.parquet"},{"path":"work/sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"}],"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}],"limits":{"timeout_ms":60000,"memory_bytes":1073741824,"disk_bytes":268435456,"output_bytes":1048576,"processes":64,"files":10000},"grants":{"hosts":[],"mounts":[],"functions":[]},"session":"budget#start","seed":8851018213451098,"policy":"open","allow_imports":[],"answering":false},"execution":{"status":"ok","language":"python","result":{"type":"integer","value":3,"text":"3"},"stdout":"","stderr":"","exit_code":0,"artifacts":[{"name":"kept.txt","media_type":"text/plain","bytes":4,"sha256":"79f076abdd19a752db7267bfff2f9022161d120dea919fdaca2ffdfc24ca8c96"}],"error":null,"usage":{"wall_ms":31.846,"cpu_ms":31.533,"peak_memory_bytes":52854784},"isolation":"namespaces","toolchain":"python 3.13.16, numpy 2.5.4, pandas 3.0.6","warnings":[]}}	\N
398da86c5acfe1ad	5	{"step":"finished","outcome":{"kind":"ran","detail":{"type":"integer","value":3,"text":"3"}},"timing":{"generation_ms":0.0,"execution_ms":31.846,"overhead_ms":334.986}}	\N
273a690f251b2be6	1	{"step":"started","job":{"command":"ask","question":"Twice the rate?","model":"openai/fixture","answer_type":null},"inputs":[],"seed":3369025976888329,"abacist_version":"0.1.0"}	\N
273a690f251b2be6	2	{"step":"attached","data":{"files":[{"origin":"sales.csv","sha256":"63bf09f39fe371edd3e136c1b7f4fc2cfcc6bcf9362c0a22315bcb8ce5875d7e","name":"sales","file":null,"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}]}],"flags":[],"database":null}}	\N
273a690f251b2be6	3	{"step":"joined","session":"budget"}	\N
273a690f251b2be6	4	{"step":"chose","language":"python","reason":"no rule suggests another"}	\N
273a690f251b2be6	5	{"step":"prompted","attempt":1,"template":{"name":"python-tables","version":1,"sha256":"48480eb7e295bd181d0e40dc7c9769758403ae352031f1ed353584638a8f12b6"},"model":"openai/fixture at http://127.0.0.1:38771/v1","prompt":{"messages":[{"role":"system","content":"Answer the question with a short Python program that uses pandas. Use the exact names of the table and its columns. Store the result in a variable named answer. Each table is already loaded, as a pandas DataFrame in the variable of its name. What is known already is in variables of the names given.\\nWhere one of these suits the problem better, you may write in it instead, in a block tagged with its name: javascript, sql, bash, formula.\\nIf there is nothing to compute, reply NO COMPUTATION. If facts are lacking, invent none: reply MISSING FACTS and name them."},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable orders (840 rows):\\n- order_id: integer, 1 to 840\\n- placed: date, 2023-01-02 to 2024-03-07\\n- city: text, one of 'Lyon', 'Oslo', 'Porto'\\n- item: text, such as 'Lamp', 'Desk', 'Stool'\\n- \\"Unit price\\": decimal, in €, 4.50 to 320.00\\n- quantity: integer, 1 to 12\\n\\nProblem: Which city had the highest revenue?"},{"role":"assistant","content":"```python\\nrevenue = orders[\\"Unit price\\"] * orders[\\"quantity\\"]\\nanswer = revenue.groupby(orders[\\"city\\"]).sum().idxmax()\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable orders (840 rows):\\n- order_id: integer, 1 to 840\\n- placed: date, 2023-01-02 to 2024-03-07\\n- city: text, one of 'Lyon', 'Oslo', 'Porto'\\n- item: text, such as 'Lamp', 'Desk', 'Stool'\\n- \\"Unit price\\": decimal, in €, 4.50 to 320.00\\n- quantity: integer, 1 to 12\\n\\nProblem: How many desks were sold last month?"},{"role":"assistant","content":"```python\\nimport pandas as pd\\nfrom datetime import date\\nlast_month = pd.Period(date.today(), \\"M\\") - 1\\nrows = orders[(orders[\\"item\\"] == \\"Desk\\") & (orders[\\"placed\\"].dt.to_period(\\"M\\") == last_month)]\\nanswer = rows[\\"quantity\\"].sum()\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: How many runners are from the ridge club?"},{"role":"assistant","content":"```python\\nrows = race[race[\\"Club\\"] == \\"Ridge\\"]\\nanswer = len(rows)\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: Who has the most points?"},{"role":"assistant","content":"```python\\nrows = race.sort_values(\\"Points\\", ascending=False)\\nanswer = rows[\\"Runner\\"].iloc[0]\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: Which club does Jun Sato run for?"},{"role":"assistant","content":"```python\\nrows = race[race[\\"Runner\\"] == \\"Jun Sato\\"]\\nanswer = rows[\\"Club\\"].iloc[0]\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: Who is listed after Mia Holm?"},{"role":"assistant","content":"```python\\nposition = race[\\"Runner\\"].tolist().index(\\"Mia Holm\\")\\nanswer = race[\\"Runner\\"].iloc[position + 1]\\n```"},{"role":"user","content":"Date: Thursday 2026-12-31\\nProblem: Run this program."},{"role":"assistant","content":"```python\\nrate = 3\\nsales.loc[0, 'amount'] = 20\\nopen('kept.txt', 'w').write('kept')\\nrate\\n```"},{"role":"user","content":"Today is Thursday 2026-12-31.\\n\\nTable sales (2 rows):\\n- region: text, one of 'North', 'South'\\n- sku: decimal, 1.10 to 2.25\\n- amount: decimal, 4.25 to 10.50\\n- day: date, 2026-11-03 to 2026-11-20\\nKnown already:\\n- sales: table of 2 rows, with the columns region (str), sku (float64), amount (float64), day (datetime64[us])\\n- rate = 3\\n- the file kept.txt\\n- result_1 = 3, for: rate = 3 sales.loc[0, 'amount'] = 20 open('kept.txt', 'w').write('kept') rate\\n\\nProblem: Twice the rate?"}],"stable_prefix":13,"max_output_tokens":2048,"temperature":0.0,"stop":["```output"],"seed":null}}	\N
273a690f251b2be6	6	{"step":"replied","reply":{"text":"```python\\nrate * 2\\n```","finish":"complete","usage":{"model_calls":1,"input_tokens":1523,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":12,"cost_usd":null}},"cached":false,"elapsed_ms":5.772}	\N
273a690f251b2be6	7	{"step":"extracted","program":{"language":"python","source":"rate * 2"},"rule":"one python block"}	\N
273a690f251b2be6	8	{"step":"executed","request":{"program":{"language":"python","source":"rate * 2"},"args":[],"inputs":[{"path":"sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"},{"path":"sales.parquet","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.parquet"},{"path":"work/sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"}],"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}],"limits":{"timeout_ms":60000,"memory_bytes":1073741824,"disk_bytes":268435456,"output_bytes":1048576,"processes":64,"files":10000},"grants":{"hosts":[],"mounts":[],"functions":[]},"session":"budget#1","seed":3369025976888329,"policy":"strict","allow_imports":[],"answering":true},"execution":{"status":"ok","language":"python","result":{"type":"integer","value":6,"text":"6"},"stdout":"","stderr":"","exit_code":0,"artifacts":[],"error":null,"usage":{"wall_ms":7.205,"cpu_ms":11.167,"peak_memory_bytes":51998720},"isolation":"namespaces","toolchain":"python 3.13.16, numpy 2.5.4, pandas 3.0.6","warnings":[]}}	\N
273a690f251b2be6	9	{"step":"weighed","sample":1,"doubts":[],"chance":0.610639233949222}	\N
273a690f251b2be6	10	{"step":"finished","outcome":{"kind":"answered","detail":{"type":"integer","value":6,"text":"6"}},"timing":{"generation_ms":5.772,"execution_ms":7.205,"overhead_ms":407.187}}	\N
9eb1d2d8d25c79eb	1	{"step":"started","job":{"command":"ask","question":"Order one","model":"openai/fixture","answer_type":null},"inputs":[],"seed":2260810835225723,"abacist_version":"0.1.0"}	\N
9eb1d2d8d25c79eb	2	{"step":"attached","data":{"files":[{"origin":"sales.csv","sha256":"63bf09f39fe371edd3e136c1b7f4fc2cfcc6bcf9362c0a22315bcb8ce5875d7e","name":"sales","file":null,"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}]}],"flags":[],"database":null}}	\N
9eb1d2d8d25c79eb	3	{"step":"chose","language":"python","reason":"it can use the grants"}	\N
b0f7245c83e5541c	9	{"step":"executed","request":{"program":{"language":"python","source":"order(sales.region[0]) + 1"},"args":[],"inputs":[{"path":"sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"},{"path":"sales.parquet","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.parquet"},{"path":"work/sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"}],"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}],"limits":{"timeout_ms":60000,"memory_bytes":1073741824,"disk_bytes":268435456,"output_bytes":1048576,"processes":64,"files":10000},"grants":{"hosts":[],"mounts":[],"functions":["order"]},"session":"shop#start","seed":1941475141268236,"policy":"strict","allow_imports":[],"answering":true},"execution":{"status":"ok","language":"python","result":null,"stdout":"","stderr":"","exit_code":1,"artifacts":[],"error":null,"usage":{"wall_ms":27.436,"cpu_ms":27.267,"peak_memory_bytes":53280768},"isolation":"namespaces","toolchain":"python 3.13.16, numpy 2.5.4, pandas 3.0.6","warnings":[]}}	\N
b0f7245c83e5541c	10	{"step":"wrote","write":"staged"}	\N
9eb1d2d8d25c79eb	4	{"step":"prompted","attempt":1,"template":{"name":"python-tables","version":1,"sha256":"48480eb7e295bd181d0e40dc7c9769758403ae352031f1ed353584638a8f12b6"},"model":"openai/fixture at http://127.0.0.1:38771/v1","prompt":{"messages":[{"role":"system","content":"Answer the question with a short Python program that uses pandas. Use the exact names of the table and its columns. Store the result in a variable named answer. Each table is already loaded, as a pandas DataFrame in the variable of its name. These functions are defined:\\n- order(item: string):\\nIf there is nothing to compute, reply NO COMPUTATION. If facts are lacking, invent none: reply MISSING FACTS and name them."},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable orders (840 rows):\\n- order_id: integer, 1 to 840\\n- placed: date, 2023-01-02 to 2024-03-07\\n- city: text, one of 'Lyon', 'Oslo', 'Porto'\\n- item: text, such as 'Lamp', 'Desk', 'Stool'\\n- \\"Unit price\\": decimal, in €, 4.50 to 320.00\\n- quantity: integer, 1 to 12\\n\\nProblem: Which city had the highest revenue?"},{"role":"assistant","content":"```python\\nrevenue = orders[\\"Unit price\\"] * orders[\\"quantity\\"]\\nanswer = revenue.groupby(orders[\\"city\\"]).sum().idxmax()\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable orders (840 rows):\\n- order_id: integer, 1 to 840\\n- placed: date, 2023-01-02 to 2024-03-07\\n- city: text, one of 'Lyon', 'Oslo', 'Porto'\\n- item: text, such as 'Lamp', 'Desk', 'Stool'\\n- \\"Unit price\\": decimal, in €, 4.50 to 320.00\\n- quantity: integer, 1 to 12\\n\\nProblem: How many desks were sold last month?"},{"role":"assistant","content":"```python\\nimport pandas as pd\\nfrom datetime import date\\nlast_month = pd.Period(date.today(), \\"M\\") - 1\\nrows = orders[(orders[\\"item\\"] == \\"Desk\\") & (orders[\\"placed\\"].dt.to_period(\\"M\\") == last_month)]\\nanswer = rows[\\"quantity\\"].sum()\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: How many runners are from the ridge club?"},{"role":"assistant","content":"```python\\nrows = race[race[\\"Club\\"] == \\"Ridge\\"]\\nanswer = len(rows)\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: Who has the most points?"},{"role":"assistant","content":"```python\\nrows = race.sort_values(\\"Points\\", ascending=False)\\nanswer = rows[\\"Runner\\"].iloc[0]\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: Which club does Jun Sato run for?"},{"role":"assistant","content":"```python\\nrows = race[race[\\"Runner\\"] == \\"Jun Sato\\"]\\nanswer = rows[\\"Club\\"].iloc[0]\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: Who is listed after Mia Holm?"},{"role":"assistant","content":"```python\\nposition = race[\\"Runner\\"].tolist().index(\\"Mia Holm\\")\\nanswer = race[\\"Runner\\"].iloc[position + 1]\\n```"},{"role":"user","content":"Today is Thursday 2026-12-31.\\n\\nTable sales (2 rows):\\n- region: text, one of 'North', 'South'\\n- sku: decimal, 1.10 to 2.25\\n- amount: decimal, 4.25 to 10.50\\n- day: date, 2026-11-03 to 2026-11-20\\n\\nProblem: Order one"}],"stable_prefix":13,"max_output_tokens":2048,"temperature":0.0,"stop":["```output"],"seed":null}}	\N
9eb1d2d8d25c79eb	5	{"step":"replied","reply":{"text":"```python\\norder(sales.region[0]) + 1\\n```","finish":"complete","usage":{"model_calls":1,"input_tokens":1300,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":20,"cost_usd":null}},"cached":false,"elapsed_ms":3.141}	\N
9eb1d2d8d25c79eb	6	{"step":"extracted","program":{"language":"python","source":"order(sales.region[0]) + 1"},"rule":"one python block"}	\N
9eb1d2d8d25c79eb	7	{"step":"held","what":"order({\\"item\\":\\"North\\"})"}	\N
9eb1d2d8d25c79eb	8	{"step":"executed","request":{"program":{"language":"python","source":"order(sales.region[0]) + 1"},"args":[],"inputs":[{"path":"sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"},{"path":"sales.parquet","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.parquet"},{"path":"work/sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"}],"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}],"limits":{"timeout_ms":60000,"memory_bytes":1073741824,"disk_bytes":268435456,"output_bytes":1048576,"processes":64,"files":10000},"grants":{"hosts":[],"mounts":[],"functions":["order"]},"session":null,"seed":2260810835225723,"policy":"strict","allow_imports":[],"answering":true},"execution":{"status":"ok","language":"python","result":null,"stdout":"","stderr":"","exit_code":1,"artifacts":[],"error":null,"usage":{"wall_ms":20.298,"cpu_ms":18.099,"peak_memory_bytes":54292480},"isolation":"namespaces","toolchain":"python 3.13.16, numpy 2.5.4, pandas 3.0.6","warnings":[]}}	\N
9eb1d2d8d25c79eb	9	{"step":"wrote","write":"staged"}	\N
9eb1d2d8d25c79eb	10	{"step":"finished","outcome":{"kind":"ran","detail":null},"timing":{"generation_ms":3.141,"execution_ms":20.298,"overhead_ms":388.316}}	\N
b0f7245c83e5541c	1	{"step":"started","job":{"command":"ask","question":"Order one","model":"openai/fixture","answer_type":null},"inputs":[],"seed":1941475141268236,"abacist_version":"0.1.0"}	\N
b0f7245c83e5541c	2	{"step":"attached","data":{"files":[{"origin":"sales.csv","sha256":"63bf09f39fe371edd3e136c1b7f4fc2cfcc6bcf9362c0a22315bcb8ce5875d7e","name":"sales","file":null,"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}]}],"flags":[],"database":null}}	\N
b0f7245c83e5541c	3	{"step":"joined","session":"shop"}	\N
b0f7245c83e5541c	4	{"step":"chose","language":"python","reason":"it can use the grants"}	\N
b0f7245c83e5541c	5	{"step":"prompted","attempt":1,"template":{"name":"python-tables","version":1,"sha256":"48480eb7e295bd181d0e40dc7c9769758403ae352031f1ed353584638a8f12b6"},"model":"openai/fixture at http://127.0.0.1:38771/v1","prompt":{"messages":[{"role":"system","content":"Answer the question with a short Python program that uses pandas. Use the exact names of the table and its columns. Store the result in a variable named answer. Each table is already loaded, as a pandas DataFrame in the variable of its name. What is known already is in variables of the names given. These functions are defined:\\n- order(item: string):\\nIf there is nothing to compute, reply NO COMPUTATION. If facts are lacking, invent none: reply MISSING FACTS and name them."},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable orders (840 rows):\\n- order_id: integer, 1 to 840\\n- placed: date, 2023-01-02 to 2024-03-07\\n- city: text, one of 'Lyon', 'Oslo', 'Porto'\\n- item: text, such as 'Lamp', 'Desk', 'Stool'\\n- \\"Unit price\\": decimal, in €, 4.50 to 320.00\\n- quantity: integer, 1 to 12\\n\\nProblem: Which city had the highest revenue?"},{"role":"assistant","content":"```python\\nrevenue = orders[\\"Unit price\\"] * orders[\\"quantity\\"]\\nanswer = revenue.groupby(orders[\\"city\\"]).sum().idxmax()\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable orders (840 rows):\\n- order_id: integer, 1 to 840\\n- placed: date, 2023-01-02 to 2024-03-07\\n- city: text, one of 'Lyon', 'Oslo', 'Porto'\\n- item: text, such as 'Lamp', 'Desk', 'Stool'\\n- \\"Unit price\\": decimal, in €, 4.50 to 320.00\\n- quantity: integer, 1 to 12\\n\\nProblem: How many desks were sold last month?"},{"role":"assistant","content":"```python\\nimport pandas as pd\\nfrom datetime import date\\nlast_month = pd.Period(date.today(), \\"M\\") - 1\\nrows = orders[(orders[\\"item\\"] == \\"Desk\\") & (orders[\\"placed\\"].dt.to_period(\\"M\\") == last_month)]\\nanswer = rows[\\"quantity\\"].sum()\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: How many runners are from the ridge club?"},{"role":"assistant","content":"```python\\nrows = race[race[\\"Club\\"] == \\"Ridge\\"]\\nanswer = len(rows)\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: Who has the most points?"},{"role":"assistant","content":"```python\\nrows = race.sort_values(\\"Points\\", ascending=False)\\nanswer = rows[\\"Runner\\"].iloc[0]\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: Which club does Jun Sato run for?"},{"role":"assistant","content":"```python\\nrows = race[race[\\"Runner\\"] == \\"Jun Sato\\"]\\nanswer = rows[\\"Club\\"].iloc[0]\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: Who is listed after Mia Holm?"},{"role":"assistant","content":"```python\\nposition = race[\\"Runner\\"].tolist().index(\\"Mia Holm\\")\\nanswer = race[\\"Runner\\"].iloc[position + 1]\\n```"},{"role":"user","content":"Today is Thursday 2026-12-31.\\n\\nTable sales (2 rows):\\n- region: text, one of 'North', 'South'\\n- sku: decimal, 1.10 to 2.25\\n- amount: decimal, 4.25 to 10.50\\n- day: date, 2026-11-03 to 2026-11-20\\n\\nProblem: Order one"}],"stable_prefix":13,"max_output_tokens":2048,"temperature":0.0,"stop":["```output"],"seed":null}}	\N
b0f7245c83e5541c	6	{"step":"replied","reply":{"text":"```python\\norder(sales.region[0]) + 1\\n```","finish":"complete","usage":{"model_calls":1,"input_tokens":1314,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":20,"cost_usd":null}},"cached":false,"elapsed_ms":5.411}	\N
b0f7245c83e5541c	7	{"step":"extracted","program":{"language":"python","source":"order(sales.region[0]) + 1"},"rule":"one python block"}	\N
b0f7245c83e5541c	8	{"step":"held","what":"order({\\"item\\":\\"North\\"})"}	\N
b0f7245c83e5541c	11	{"step":"finished","outcome":{"kind":"ran","detail":null},"timing":{"generation_ms":5.411,"execution_ms":27.436,"overhead_ms":369.761}}	\N
aa2e09ce834d7c12	1	{"step":"started","job":{"command":"exec","program":{"language":"bash","source":"echo hello >new.txt"}},"inputs":[],"seed":5340463144928748,"abacist_version":"0.1.0"}	\N
aa2e09ce834d7c12	2	{"step":"executed","request":{"program":{"language":"bash","source":"echo hello >new.txt"},"args":[],"inputs":[],"limits":{"timeout_ms":60000,"memory_bytes":1073741824,"disk_bytes":268435456,"output_bytes":1048576,"processes":64,"files":10001},"grants":{"hosts":[],"mounts":[{"path":"/tmp/abacist-fixture/home/notes","is_writable":true}],"functions":[]},"session":null,"seed":5340463144928748,"policy":"open","allow_imports":[],"answering":false},"execution":{"status":"ok","language":"bash","result":null,"stdout":"","stderr":"","exit_code":0,"artifacts":[],"error":null,"usage":{"wall_ms":4.903,"cpu_ms":4.378,"peak_memory_bytes":3551232},"isolation":"namespaces","toolchain":"bash 5.2.37","warnings":[],"changes":[{"kind":"added","path":"/tmp/abacist-fixture/home/notes/new.txt","bytes":6}]}}	\N
aa2e09ce834d7c12	3	{"step":"changed","write":"staged"}	\N
aa2e09ce834d7c12	4	{"step":"finished","outcome":{"kind":"ran","detail":null},"timing":{"generation_ms":0.0,"execution_ms":4.903,"overhead_ms":6785.282}}	\N
efd1931622c3d591	1	{"step":"started","job":{"command":"flow","name":"/proc/self/cwd/stopped.toml","text":"format = 1\\n\\n[parameters]\\nparts = \\"0\\"\\n\\n[[step]]\\nname = \\"best\\"\\nlanguage = \\"sql\\"\\nneeds = []\\ntype = \\"text\\"\\ndatabase = false\\nprogram = \\"SELECT region FROM sales ORDER BY amount DESC LIMIT 1\\"\\n\\n[[step]]\\nname = \\"placed\\"\\nlanguage = \\"python\\"\\nneeds = [\\"best\\"]\\nquestion = \\"\\"\\"Order for the \\"best\\" region's shop\\"\\"\\"\\npolicy = \\"open\\"\\nprogram = '''\\n# café   café 売上 \\\\ \\t.\\norder(best)\\n'''\\n\\n[[step]]\\nname = \\"share\\"\\nlanguage = \\"python\\"\\nneeds = [\\"best\\", \\"placed\\"]\\nprogram = \\"placed // {{parts}}\\"\\n"},"inputs":[],"seed":8400368297295589,"abacist_version":"0.1.0"}	\N
efd1931622c3d591	2	{"step":"attached","data":{"files":[{"origin":"sales.csv","sha256":"63bf09f39fe371edd3e136c1b7f4fc2cfcc6bcf9362c0a22315bcb8ce5875d7e","name":"sales","file":null,"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}]}],"flags":[],"database":null}}	\N
efd1931622c3d591	3	{"step":"delegated","name":"best","key":"0393d83940d23ddf92db5894a073f867e8aacc3847f557a64255b78ce01c7b3accb0c6d76f09f8c734399ec14b58edb13b36ccc9a2051d92de22aee75271d0ff","run":"b77f19bbf7b4b9ba"}	\N
efd1931622c3d591	4	{"step":"concluded","name":"best","run":"b77f19bbf7b4b9ba","status":"ok","usage":{"model_calls":0,"input_tokens":0,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":0,"cost_usd":null}}	\N
efd1931622c3d591	5	{"step":"delegated","name":"placed","key":"af7c15dd1fc384fa95b0753a65ad1d54a0d557139f89514081f7266e61b88a7ca8128d08ee4500a0383559fadff4ea80ad7bc0e563c2bea19150b89e7658b08c","run":"9d0d402484887a77"}	\N
efd1931622c3d591	6	{"step":"concluded","name":"placed","run":"9d0d402484887a77","status":"ok","usage":{"model_calls":0,"input_tokens":0,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":0,"cost_usd":null}}	\N
efd1931622c3d591	7	{"step":"delegated","name":"share","key":"17e3688cccc954d13e7224d57863191d568775d8e80664ab3a0ee19ba731cc19ad28c75293ce5a4918ce6b1003fb85a846f9823fa99291373bbee8eda4c3c715","run":"6e7675d8ebbee0e2"}	\N
efd1931622c3d591	8	{"step":"concluded","name":"share","run":"6e7675d8ebbee0e2","status":"failed","usage":{"model_calls":0,"input_tokens":0,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":0,"cost_usd":null}}	\N
efd1931622c3d591	9	{"step":"executed","request":{"program":{"language":"python","source":"placed // 0"},"args":[],"inputs":[{"path":"sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"},{"path":"sales.parquet","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.parquet"},{"path":"work/sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"}],"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}],"limits":{"timeout_ms":60000,"memory_bytes":1073741824,"disk_bytes":268435456,"output_bytes":1048576,"processes":64,"files":10000},"grants":{"hosts":[],"mounts":[],"functions":["order"]},"session":null,"values":[["placed",{"type":"integer","value":42,"text":"42"}]],"seed":3114079593070670,"policy":"open","allow_imports":[],"answering":false},"execution":{"status":"failed","language":"python","result":null,"stdout":"","stderr":"","exit_code":1,"artifacts":[],"error":{"kind":"runtime","name":"ZeroDivisionError","message":"integer division or modulo by zero","line":1,"trace":"line 1: placed // 0"},"usage":{"wall_ms":3.15,"cpu_ms":2.53,"peak_memory_bytes":8953856},"isolation":"namespaces","toolchain":"python 3.13.16","warnings":[]}}	\N
efd1931622c3d591	10	{"step":"finished","outcome":{"kind":"failed","detail":{"kind":"failed","detail":{"kind":"runtime","name":"ZeroDivisionError","message":"integer division or modulo by zero (in the step share)","line":1,"trace":"line 1: placed // 0"}}},"timing":{"generation_ms":0.0,"execution_ms":3.15,"overhead_ms":9525.764}}	\N
b77f19bbf7b4b9ba	1	{"step":"started","job":{"command":"exec","program":{"language":"sql","source":"SELECT region FROM sales ORDER BY amount DESC LIMIT 1"}},"inputs":[],"seed":1857757712905190,"abacist_version":"0.1.0"}	\N
b77f19bbf7b4b9ba	2	{"step":"attached","data":{"files":[{"origin":"sales.csv","sha256":"63bf09f39fe371edd3e136c1b7f4fc2cfcc6bcf9362c0a22315bcb8ce5875d7e","name":"sales","file":null,"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}]}],"flags":[],"database":null}}	\N
b77f19bbf7b4b9ba	3	{"step":"executed","request":{"program":{"language":"sql","source":"SELECT region FROM sales ORDER BY amount DESC LIMIT 1"},"args":[],"inputs":[{"path":"sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"},{"path":"sales.parquet","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.parquet"},{"path":"work/sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"}],"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}],"limits":{"timeout_ms":60000,"memory_bytes":1073741824,"disk_bytes":268435456,"output_bytes":1048576,"processes":64,"files":10000},"grants":{"hosts":[],"mounts":[],"functions":[]},"session":null,"seed":1857757712905190,"policy":"open","allow_imports":[],"answering":false},"execution":{"status":"ok","language":"sql","result":{"type":"text","value":"North","text":"North"},"stdout":"","stderr":"","exit_code":0,"artifacts":[],"error":null,"usage":{"wall_ms":16.176,"cpu_ms":13.626,"peak_memory_bytes":41603072},"isolation":"namespaces","toolchain":"duckdb 1.5.1","warnings":[]}}	\N
b77f19bbf7b4b9ba	4	{"step":"finished","outcome":{"kind":"ran","detail":{"type":"text","value":"North","text":"North"}},"timing":{"generation_ms":0.0,"execution_ms":16.176,"overhead_ms":9442.941}}	\N
9d0d402484887a77	1	{"step":"started","job":{"command":"exec","program":{"language":"python","source":"# café   café 売上 \\\\ \\t.\\norder(best)\\n"}},"inputs":[],"seed":6225995489792652,"abacist_version":"0.1.0"}	\N
9d0d402484887a77	2	{"step":"attached","data":{"files":[{"origin":"sales.csv","sha256":"63bf09f39fe371edd3e136c1b7f4fc2cfcc6bcf9362c0a22315bcb8ce5875d7e","name":"sales","file":null,"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}]}],"flags":[],"database":null}}	\N
9d0d402484887a77	3	{"step":"wrote","write":"committing"}	\N
9d0d402484887a77	4	{"step":"sending","what":"order({\\"item\\":\\"North\\"})"}	\N
9d0d402484887a77	5	{"step":"called","call":{"tool":"order","arguments":{"item":"North"},"outcome":{"Ok":42}}}	\N
9d0d402484887a77	6	{"step":"executed","request":{"program":{"language":"python","source":"# café   café 売上 \\\\ \\t.\\norder(best)\\n"},"args":[],"inputs":[{"path":"sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"},{"path":"sales.parquet","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.parquet"},{"path":"work/sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"}],"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}],"limits":{"timeout_ms":60000,"memory_bytes":1073741824,"disk_bytes":268435456,"output_bytes":1048576,"processes":64,"files":10000},"grants":{"hosts":[],"mounts":[],"functions":["order"]},"session":null,"values":[["best",{"type":"text","value":"North","text":"North"}]],"seed":6225995489792652,"policy":"open","allow_imports":[],"answering":false},"execution":{"status":"ok","language":"python","result":{"type":"integer","value":42,"text":"42"},"stdout":"","stderr":"","exit_code":0,"artifacts":[],"error":null,"usage":{"wall_ms":4.394,"cpu_ms":3.13,"peak_memory_bytes":8945664},"isolation":"namespaces","toolchain":"python 3.13.16","warnings":[]}}	\N
9d0d402484887a77	7	{"step":"wrote","write":"committed"}	\N
9d0d402484887a77	8	{"step":"finished","outcome":{"kind":"ran","detail":{"type":"integer","value":42,"text":"42"}},"timing":{"generation_ms":0.0,"execution_ms":4.394,"overhead_ms":48.332}}	\N
6e7675d8ebbee0e2	1	{"step":"started","job":{"command":"exec","program":{"language":"python","source":"placed // 0"}},"inputs":[],"seed":3114079593070670,"abacist_version":"0.1.0"}	\N
6e7675d8ebbee0e2	2	{"step":"attached","data":{"files":[{"origin":"sales.csv","sha256":"63bf09f39fe371edd3e136c1b7f4fc2cfcc6bcf9362c0a22315bcb8ce5875d7e","name":"sales","file":null,"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}]}],"flags":[],"database":null}}	\N
6e7675d8ebbee0e2	3	{"step":"executed","request":{"program":{"language":"python","source":"placed // 0"},"args":[],"inputs":[{"path":"sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"},{"path":"sales.parquet","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.parquet"},{"path":"work/sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"}],"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}],"limits":{"timeout_ms":60000,"memory_bytes":1073741824,"disk_bytes":268435456,"output_bytes":1048576,"processes":64,"files":10000},"grants":{"hosts":[],"mounts":[],"functions":["order"]},"session":null,"values":[["placed",{"type":"integer","value":42,"text":"42"}]],"seed":3114079593070670,"policy":"open","allow_imports":[],"answering":false},"execution":{"status":"failed","language":"python","result":null,"stdout":"","stderr":"","exit_code":1,"artifacts":[],"error":{"kind":"runtime","name":"ZeroDivisionError","message":"integer division or modulo by zero","line":1,"trace":"line 1: placed // 0"},"usage":{"wall_ms":3.15,"cpu_ms":2.53,"peak_memory_bytes":8953856},"isolation":"namespaces","toolchain":"python 3.13.16","warnings":[]}}	\N
6e7675d8ebbee0e2	4	{"step":"finished","outcome":{"kind":"failed","detail":{"kind":"failed","detail":{"kind":"runtime","name":"ZeroDivisionError","message":"integer division or modulo by zero","line":1,"trace":"line 1: placed // 0"}}},"timing":{"generation_ms":0.0,"execution_ms":3.15,"overhead_ms":4.008}}	\N
91d67303100c2280	1	{"step":"started","job":{"command":"flow","name":"/proc/self/cwd/waiting.toml","text":"format = 1\\n\\n[[step]]\\nname = \\"large\\"\\nlanguage = \\"python\\"\\nneeds = []\\nprogram = \\"open('note.txt', 'w').write('rush'); sales[sales.amount > 5]\\"\\n\\n[[step]]\\nname = \\"placed\\"\\nlanguage = \\"python\\"\\nneeds = [\\"large\\"]\\nquestion = \\"Order for the large sale\\"\\n\\n[[step]]\\nname = \\"twice\\"\\nlanguage = \\"python\\"\\nneeds = [\\"placed\\"]\\nprogram = \\"placed * 2\\"\\n"},"inputs":[],"seed":7703868268728719,"abacist_version":"0.1.0"}	\N
91d67303100c2280	2	{"step":"attached","data":{"files":[{"origin":"sales.csv","sha256":"63bf09f39fe371edd3e136c1b7f4fc2cfcc6bcf9362c0a22315bcb8ce5875d7e","name":"sales","file":null,"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}]}],"flags":[],"database":null}}	\N
91d67303100c2280	3	{"step":"delegated","name":"large","key":"ddf02bb9b3e01c16805600a8227e306167ff1474030bcf73c9059b09486dc497ccb0c6d76f09f8c734399ec14b58edb13b36ccc9a2051d92de22aee75271d0ff","run":"76c2c296546ab334"}	\N
91d67303100c2280	4	{"step":"concluded","name":"large","run":"76c2c296546ab334","status":"ok","usage":{"model_calls":0,"input_tokens":0,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":0,"cost_usd":null}}	\N
91d67303100c2280	5	{"step":"delegated","name":"placed","key":"1b1fc30f670e2739b2099d3508049385486c8109b42881494b28138a1db5a470186566a1b2353caf7e9dec02d4c4d1ed09fc1aedf962e0d682b078c239397076","run":"1bb36c15e89763d6"}	\N
91d67303100c2280	6	{"step":"concluded","name":"placed","run":"1bb36c15e89763d6","status":"staged","usage":{"model_calls":1,"input_tokens":1395,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":31,"cost_usd":null}}	\N
91d67303100c2280	7	{"step":"finished","outcome":{"kind":"failed","detail":{"kind":"no_value","detail":"the flow waits until the writes of placed are applied"}},"timing":{"generation_ms":0.0,"execution_ms":0.0,"overhead_ms":760.337}}	\N
76c2c296546ab334	1	{"step":"started","job":{"command":"exec","program":{"language":"python","source":"open('note.txt', 'w').write('rush'); sales[sales.amount > 5]"}},"inputs":[],"seed":6560262665535788,"abacist_version":"0.1.0"}	\N
76c2c296546ab334	2	{"step":"attached","data":{"files":[{"origin":"sales.csv","sha256":"63bf09f39fe371edd3e136c1b7f4fc2cfcc6bcf9362c0a22315bcb8ce5875d7e","name":"sales","file":null,"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}]}],"flags":[],"database":null}}	\N
76c2c296546ab334	3	{"step":"executed","request":{"program":{"language":"python","source":"open('note.txt', 'w').write('rush'); sales[sales.amount > 5]"},"args":[],"inputs":[{"path":"sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"},{"path":"sales.parquet","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.parquet"},{"path":"work/sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"}],"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}],"limits":{"timeout_ms":60000,"memory_bytes":1073741824,"disk_bytes":268435456,"output_bytes":1048576,"processes":64,"files":10000},"grants":{"hosts":[],"mounts":[],"functions":["order"]},"session":null,"seed":6560262665535788,"policy":"open","allow_imports":[],"answering":false},"execution":{"status":"ok","language":"python","result":{"type":"table","value":{"columns":[{"name":"region","type":"text"},{"name":"sku","type":"number"},{"name":"amount","type":"number"},{"name":"day","type":"date"}],"rows":[["North",1.1,10.5,"2026-11-03"]]},"text":"| region | sku | amount | day |\\n| --- | --- | --- | --- |\\n| North | 1.1 | 10.5 | 2026-11-03 |"},"stdout":"","stderr":"","exit_code":0,"artifacts":[{"name":"note.txt","media_type":"text/plain","bytes":4,"sha256":"2d1fd0086934aca9129323fd90ba6b15f8bf49189888307a3a0a743e9211d084"}],"error":null,"usage":{"wall_ms":18.607,"cpu_ms":17.788,"peak_memory_bytes":55218176},"isolation":"namespaces","toolchain":"python 3.13.16, numpy 2.5.4, pandas 3.0.6","warnings":[]}}	\N
76c2c296546ab334	4	{"step":"finished","outcome":{"kind":"ran","detail":{"type":"table","value":{"columns":[{"name":"region","type":"text"},{"name":"sku","type":"number"},{"name":"amount","type":"number"},{"name":"day","type":"date"}],"rows":[["North",1.1,10.5,"2026-11-03"]]},"text":"| region | sku | amount | day |\\n| --- | --- | --- | --- |\\n| North | 1.1 | 10.5 | 2026-11-03 |"}},"timing":{"generation_ms":0.0,"execution_ms":18.607,"overhead_ms":333.632}}	\N
1bb36c15e89763d6	1	{"step":"started","job":{"command":"ask","question":"Order for the large sale","model":"openai/fixture","answer_type":null},"inputs":[],"seed":639284148435546,"abacist_version":"0.1.0"}	\N
1bb36c15e89763d6	2	{"step":"attached","data":{"files":[{"origin":"sales.csv","sha256":"63bf09f39fe371edd3e136c1b7f4fc2cfcc6bcf9362c0a22315bcb8ce5875d7e","name":"sales","file":null,"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}]},{"origin":"the result large","sha256":"1c97f9529f228e7c9146a386d4d586f2df9847b996190f0f12979ddcfcbc8ec2","name":"large","file":null,"tables":[{"name":"large","columns":[{"name":"region","type":"text"},{"name":"sku","type":"number"},{"name":"amount","type":"number"},{"name":"day","type":"date"}]}]}],"flags":[],"database":null}}	\N
1bb36c15e89763d6	3	{"step":"chose","language":"python","reason":"it was named"}	\N
1bb36c15e89763d6	4	{"step":"prompted","attempt":1,"template":{"name":"python-tables","version":1,"sha256":"48480eb7e295bd181d0e40dc7c9769758403ae352031f1ed353584638a8f12b6"},"model":"openai/fixture at http://127.0.0.1:38771/v1","prompt":{"messages":[{"role":"system","content":"Answer the question with a short Python program that uses pandas. Use the exact names of the table and its columns. Store the result in a variable named answer. Each table is already loaded, as a pandas DataFrame in the variable of its name. These functions are defined:\\n- order(item: string):\\nIf there is nothing to compute, reply NO COMPUTATION. If facts are lacking, invent none: reply MISSING FACTS and name them."},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable orders (840 rows):\\n- order_id: integer, 1 to 840\\n- placed: date, 2023-01-02 to 2024-03-07\\n- city: text, one of 'Lyon', 'Oslo', 'Porto'\\n- item: text, such as 'Lamp', 'Desk', 'Stool'\\n- \\"Unit price\\": decimal, in €, 4.50 to 320.00\\n- quantity: integer, 1 to 12\\n\\nProblem: Which city had the highest revenue?"},{"role":"assistant","content":"```python\\nrevenue = orders[\\"Unit price\\"] * orders[\\"quantity\\"]\\nanswer = revenue.groupby(orders[\\"city\\"]).sum().idxmax()\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable orders (840 rows):\\n- order_id: integer, 1 to 840\\n- placed: date, 2023-01-02 to 2024-03-07\\n- city: text, one of 'Lyon', 'Oslo', 'Porto'\\n- item: text, such as 'Lamp', 'Desk', 'Stool'\\n- \\"Unit price\\": decimal, in €, 4.50 to 320.00\\n- quantity: integer, 1 to 12\\n\\nProblem: How many desks were sold last month?"},{"role":"assistant","content":"```python\\nimport pandas as pd\\nfrom datetime import date\\nlast_month = pd.Period(date.today(), \\"M\\") - 1\\nrows = orders[(orders[\\"item\\"] == \\"Desk\\") & (orders[\\"placed\\"].dt.to_period(\\"M\\") == last_month)]\\nanswer = rows[\\"quantity\\"].sum()\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: How many runners are from the ridge club?"},{"role":"assistant","content":"```python\\nrows = race[race[\\"Club\\"] == \\"Ridge\\"]\\nanswer = len(rows)\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: Who has the most points?"},{"role":"assistant","content":"```python\\nrows = race.sort_values(\\"Points\\", ascending=False)\\nanswer = rows[\\"Runner\\"].iloc[0]\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: Which club does Jun Sato run for?"},{"role":"assistant","content":"```python\\nrows = race[race[\\"Runner\\"] == \\"Jun Sato\\"]\\nanswer = rows[\\"Club\\"].iloc[0]\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: Who is listed after Mia Holm?"},{"role":"assistant","content":"```python\\nposition = race[\\"Runner\\"].tolist().index(\\"Mia Holm\\")\\nanswer = race[\\"Runner\\"].iloc[position + 1]\\n```"},{"role":"user","content":"Today is Thursday 2026-12-31.\\n\\nTable sales (2 rows):\\n- region: text, one of 'North', 'South'\\n- sku: decimal, 1.10 to 2.25\\n- amount: decimal, 4.25 to 10.50\\n- day: date, 2026-11-03 to 2026-11-20\\nTable large (1 rows):\\n- region: text, one of 'North'\\n- sku: number, 1.1 to 1.1\\n- amount: number, 10.5 to 10.5\\n- day: date, 2026-11-03 to 2026-11-03\\nKnown already:\\n- the file note.txt, which starts \\"rush\\"\\n\\nProblem: Order for the large sale"}],"stable_prefix":13,"max_output_tokens":2048,"temperature":0.0,"stop":["```output"],"seed":null}}	\N
1bb36c15e89763d6	5	{"step":"replied","reply":{"text":"```python\\norder(large.region[0] + open('note.txt').read())\\n```","finish":"complete","usage":{"model_calls":1,"input_tokens":1395,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":31,"cost_usd":null}},"cached":false,"elapsed_ms":6.931}	\N
1bb36c15e89763d6	6	{"step":"extracted","program":{"language":"python","source":"order(large.region[0] + open('note.txt').read())"},"rule":"one python block"}	\N
1bb36c15e89763d6	7	{"step":"held","what":"order({\\"item\\":\\"Northrush\\"})"}	\N
8469e432bbf7ec6f	11	{"step":"finished","outcome":{"kind":"failed","detail":{"kind":"failed","detail":{"kind":"runtime","name":"ZeroDivisionError","message":"division by zero (in the step half)","line":1,"trace":"line 1: placed / 0"}}},"timing":{"generation_ms":2.705,"execution_ms":3.2,"overhead_ms":436.915}}	\N
581b7a405adc0d11	1	{"step":"started","job":{"command":"ask","question":"Order it.","model":"openai/fixture","answer_type":null},"inputs":[{"name":"context","sha256":"6377426c7f20be64094a16f1ca520ce5d182dbee213dc609d6722e73de2fa2b1"}],"seed":7445965941798711,"abacist_version":"0.1.0"}	\N
581b7a405adc0d11	2	{"step":"attached","data":{"files":[{"origin":"sales.csv","sha256":"63bf09f39fe371edd3e136c1b7f4fc2cfcc6bcf9362c0a22315bcb8ce5875d7e","name":"sales","file":null,"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}]}],"flags":[],"database":null}}	\N
581b7a405adc0d11	3	{"step":"chose","language":"python","reason":"it was named"}	\N
1bb36c15e89763d6	8	{"step":"executed","request":{"program":{"language":"python","source":"order(large.region[0] + open('note.txt').read())"},"args":[],"inputs":[{"path":"sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"},{"path":"sales.parquet","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.parquet"},{"path":"work/sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"},{"path":"large.csv","content":"6828f2ca8d77eac93a0403b065afb062642de021b15ed15eca510f51f402c407","part":"0.csv"},{"path":"large.parquet","content":"6828f2ca8d77eac93a0403b065afb062642de021b15ed15eca510f51f402c407","part":"0.parquet"},{"path":"work/large.csv","content":"6828f2ca8d77eac93a0403b065afb062642de021b15ed15eca510f51f402c407","part":"0.csv"},{"path":"work/note.txt","content":"68c969bb6339f532cea43ccd909ac40d63d1937153e80957a767c8811c2c423a","part":"0","is_writable":true}],"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]},{"name":"large","columns":[{"name":"region","type":"text"},{"name":"sku","type":"number"},{"name":"amount","type":"number"},{"name":"day","type":"date"}]}],"limits":{"timeout_ms":60000,"memory_bytes":1073741824,"disk_bytes":268435456,"output_bytes":1048576,"processes":64,"files":10000},"grants":{"hosts":[],"mounts":[],"functions":["order"]},"session":null,"seed":639284148435546,"policy":"open","allow_imports":[],"answering":true},"execution":{"status":"ok","language":"python","result":null,"stdout":"","stderr":"","exit_code":1,"artifacts":[],"error":null,"usage":{"wall_ms":17.68,"cpu_ms":16.751,"peak_memory_bytes":54497280},"isolation":"namespaces","toolchain":"python 3.13.16, numpy 2.5.4, pandas 3.0.6","warnings":[]}}	\N
1bb36c15e89763d6	9	{"step":"wrote","write":"staged"}	\N
1bb36c15e89763d6	10	{"step":"finished","outcome":{"kind":"ran","detail":null},"timing":{"generation_ms":6.931,"execution_ms":17.68,"overhead_ms":366.491}}	\N
8469e432bbf7ec6f	1	{"step":"started","job":{"command":"ask","question":"Order, and halve","model":"openai/fixture","answer_type":null},"inputs":[],"seed":4482536005934949,"abacist_version":"0.1.0"}	\N
8469e432bbf7ec6f	2	{"step":"attached","data":{"files":[{"origin":"sales.csv","sha256":"63bf09f39fe371edd3e136c1b7f4fc2cfcc6bcf9362c0a22315bcb8ce5875d7e","name":"sales","file":null,"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}]}],"flags":[],"database":null}}	\N
8469e432bbf7ec6f	3	{"step":"prompted","attempt":1,"template":{"name":"plan","version":1,"sha256":"af6993ff66e5a09e07b0b59c3e7f029be8788ac01f31bd36ec80c516e9c3a847"},"model":"openai/fixture at http://127.0.0.1:38771/v1","prompt":{"messages":[{"role":"system","content":"Split the task into a few steps, each of which one short program can do. Write no code. These functions are defined:\\n- order(item: string):\\nGive one numbered line for each step: its name, then its language in brackets, then what it does, with every address and number that it needs. A step gets the results and files of the steps that it comes after. The last step gives the answer.\\nThe languages are: python, javascript, sql, bash, formula."},{"role":"user","content":"Task: Download https://lake.example/boats.json, drop the boats that have no seats, and count those of each kind."},{"role":"assistant","content":"1. download (bash): Save https://lake.example/boats.json as boats.json.\\n2. boats (python; after download): Read boats.json, and give a table of the boats that have seats.\\n3. counts (sql; after boats): Count the rows of boats for each kind."},{"role":"user","content":"Task: Is the sum of the primes below 500 larger than the 25th Fibonacci number?"},{"role":"assistant","content":"1. primes (python): What is the sum of the primes below 500?\\n2. fibonacci (python; after nothing): What is the 25th Fibonacci number?\\n3. compare (python; after primes, fibonacci): Is primes larger than fibonacci?"},{"role":"user","content":"Table sales (2 rows):\\n- region: text, one of 'North', 'South'\\n- sku: decimal, 1.10 to 2.25\\n- amount: decimal, 4.25 to 10.50\\n- day: date, 2026-11-03 to 2026-11-20\\n\\nTask: Order, and halve"}],"stable_prefix":5,"max_output_tokens":2048,"temperature":0.0,"stop":[],"seed":null}}	\N
8469e432bbf7ec6f	4	{"step":"replied","reply":{"text":"1. placed (python): Order it.\\n2. half (python): Halve placed.","finish":"complete","usage":{"model_calls":1,"input_tokens":427,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":21,"cost_usd":null}},"cached":false,"elapsed_ms":2.705}	\N
8469e432bbf7ec6f	5	{"step":"planned","flow":"format = 1\\nquestion = \\"Order, and halve\\"\\n\\n[[step]]\\nname = \\"placed\\"\\nlanguage = \\"python\\"\\nneeds = []\\nquestion = \\"Order it.\\"\\n\\n[[step]]\\nname = \\"half\\"\\nlanguage = \\"python\\"\\nneeds = [\\"placed\\"]\\nquestion = \\"Halve placed.\\"\\n"}	\N
8469e432bbf7ec6f	6	{"step":"delegated","name":"placed","key":"0558175c95eca6cde26fa1e05a26c5db07b10e15b96c0a54bf4adae6d1a0a3d9ccb0c6d76f09f8c734399ec14b58edb13b36ccc9a2051d92de22aee75271d0ff","run":"581b7a405adc0d11"}	\N
8469e432bbf7ec6f	7	{"step":"concluded","name":"placed","run":"581b7a405adc0d11","status":"answered","usage":{"model_calls":1,"input_tokens":1323,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":18,"cost_usd":null}}	\N
8469e432bbf7ec6f	8	{"step":"delegated","name":"half","key":"d9b9cccf20f5bdd676809dd44d705d7da4ba81469c3307f33f29a7f9c3e81f153ccb7ee06d83aa2814361f6dd19a92d6735569fa1dc31ddab1eb0d7f51a3be83","run":"29aa1f54fef412b7"}	\N
8469e432bbf7ec6f	9	{"step":"concluded","name":"half","run":"29aa1f54fef412b7","status":"failed","usage":{"model_calls":1,"input_tokens":1348,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":12,"cost_usd":null}}	\N
8469e432bbf7ec6f	10	{"step":"executed","request":{"program":{"language":"python","source":"placed / 0"},"args":[],"inputs":[{"path":"sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"},{"path":"sales.parquet","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.parquet"},{"path":"work/sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"}],"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}],"limits":{"timeout_ms":60000,"memory_bytes":1073741824,"disk_bytes":268435456,"output_bytes":1048576,"processes":64,"files":10000},"grants":{"hosts":[],"mounts":[],"functions":["order"]},"session":null,"values":[["placed",{"type":"integer","value":42,"text":"42"}]],"seed":6739623777130085,"policy":"strict","allow_imports":[],"answering":true},"execution":{"status":"failed","language":"python","result":null,"stdout":"","stderr":"","exit_code":1,"artifacts":[],"error":{"kind":"runtime","name":"ZeroDivisionError","message":"division by zero","line":1,"trace":"line 1: placed / 0"},"usage":{"wall_ms":3.2,"cpu_ms":2.565,"peak_memory_bytes":8491008},"isolation":"namespaces","toolchain":"python 3.13.16","warnings":[]}}	\N
581b7a405adc0d11	4	{"step":"prompted","attempt":1,"template":{"name":"python-tables","version":1,"sha256":"48480eb7e295bd181d0e40dc7c9769758403ae352031f1ed353584638a8f12b6"},"model":"openai/fixture at http://127.0.0.1:38771/v1","prompt":{"messages":[{"role":"system","content":"Answer the question with a short Python program that uses pandas. Use the exact names of the table and its columns. Store the result in a variable named answer. Each table is already loaded, as a pandas DataFrame in the variable of its name. These functions are defined:\\n- order(item: string):\\nIf there is nothing to compute, reply NO COMPUTATION. If facts are lacking, invent none: reply MISSING FACTS and name them."},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable orders (840 rows):\\n- order_id: integer, 1 to 840\\n- placed: date, 2023-01-02 to 2024-03-07\\n- city: text, one of 'Lyon', 'Oslo', 'Porto'\\n- item: text, such as 'Lamp', 'Desk', 'Stool'\\n- \\"Unit price\\": decimal, in €, 4.50 to 320.00\\n- quantity: integer, 1 to 12\\n\\nProblem: Which city had the highest revenue?"},{"role":"assistant","content":"```python\\nrevenue = orders[\\"Unit price\\"] * orders[\\"quantity\\"]\\nanswer = revenue.groupby(orders[\\"city\\"]).sum().idxmax()\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable orders (840 rows):\\n- order_id: integer, 1 to 840\\n- placed: date, 2023-01-02 to 2024-03-07\\n- city: text, one of 'Lyon', 'Oslo', 'Porto'\\n- item: text, such as 'Lamp', 'Desk', 'Stool'\\n- \\"Unit price\\": decimal, in €, 4.50 to 320.00\\n- quantity: integer, 1 to 12\\n\\nProblem: How many desks were sold last month?"},{"role":"assistant","content":"```python\\nimport pandas as pd\\nfrom datetime import date\\nlast_month = pd.Period(date.today(), \\"M\\") - 1\\nrows = orders[(orders[\\"item\\"] == \\"Desk\\") & (orders[\\"placed\\"].dt.to_period(\\"M\\") == last_month)]\\nanswer = rows[\\"quantity\\"].sum()\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: How many runners are from the ridge club?"},{"role":"assistant","content":"```python\\nrows = race[race[\\"Club\\"] == \\"Ridge\\"]\\nanswer = len(rows)\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: Who has the most points?"},{"role":"assistant","content":"```python\\nrows = race.sort_values(\\"Points\\", ascending=False)\\nanswer = rows[\\"Runner\\"].iloc[0]\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: Which club does Jun Sato run for?"},{"role":"assistant","content":"```python\\nrows = race[race[\\"Runner\\"] == \\"Jun Sato\\"]\\nanswer = rows[\\"Club\\"].iloc[0]\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: Who is listed after Mia Holm?"},{"role":"assistant","content":"```python\\nposition = race[\\"Runner\\"].tolist().index(\\"Mia Holm\\")\\nanswer = race[\\"Runner\\"].iloc[position + 1]\\n```"},{"role":"user","content":"Background:\\nThis is one step, placed, of a larger task: Order, and halve\\n\\nToday is Thursday 2026-12-31.\\n\\nTable sales (2 rows):\\n- region: text, one of 'North', 'South'\\n- sku: decimal, 1.10 to 2.25\\n- amount: decimal, 4.25 to 10.50\\n- day: date, 2026-11-03 to 2026-11-20\\n\\nProblem: Order it."}],"stable_prefix":13,"max_output_tokens":2048,"temperature":0.0,"stop":["```output"],"seed":null}}	\N
581b7a405adc0d11	5	{"step":"replied","reply":{"text":"```python\\norder(sales.region[1])\\n```","finish":"complete","usage":{"model_calls":1,"input_tokens":1323,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":18,"cost_usd":null}},"cached":false,"elapsed_ms":2.557}	\N
581b7a405adc0d11	6	{"step":"extracted","program":{"language":"python","source":"order(sales.region[1])"},"rule":"one python block"}	\N
581b7a405adc0d11	7	{"step":"wrote","write":"committing"}	\N
581b7a405adc0d11	8	{"step":"sending","what":"order({\\"item\\":\\"South\\"})"}	\N
581b7a405adc0d11	9	{"step":"called","call":{"tool":"order","arguments":{"item":"South"},"outcome":{"Ok":42}}}	\N
581b7a405adc0d11	10	{"step":"executed","request":{"program":{"language":"python","source":"order(sales.region[1])"},"args":[],"inputs":[{"path":"sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"},{"path":"sales.parquet","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.parquet"},{"path":"work/sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"}],"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}],"limits":{"timeout_ms":60000,"memory_bytes":1073741824,"disk_bytes":268435456,"output_bytes":1048576,"processes":64,"files":10000},"grants":{"hosts":[],"mounts":[],"functions":["order"]},"session":null,"seed":7445965941798711,"policy":"strict","allow_imports":[],"answering":true},"execution":{"status":"ok","language":"python","result":{"type":"integer","value":42,"text":"42"},"stdout":"","stderr":"","exit_code":0,"artifacts":[],"error":null,"usage":{"wall_ms":18.266,"cpu_ms":16.883,"peak_memory_bytes":54988800},"isolation":"namespaces","toolchain":"python 3.13.16, numpy 2.5.4, pandas 3.0.6","warnings":[]}}	\N
581b7a405adc0d11	11	{"step":"wrote","write":"committed"}	\N
581b7a405adc0d11	12	{"step":"weighed","sample":1,"doubts":[],"chance":0.610639233949222}	\N
581b7a405adc0d11	13	{"step":"finished","outcome":{"kind":"answered","detail":{"type":"integer","value":42,"text":"42"}},"timing":{"generation_ms":2.557,"execution_ms":18.266,"overhead_ms":350.249}}	\N
29aa1f54fef412b7	1	{"step":"started","job":{"command":"ask","question":"Halve placed.","model":"openai/fixture","answer_type":null},"inputs":[{"name":"context","sha256":"fc9a53b9b1821418615eb8c343e9b0e2fdc5c1fbbb33106dbe4f45a1ed7470b3"}],"seed":6739623777130085,"abacist_version":"0.1.0"}	\N
29aa1f54fef412b7	2	{"step":"attached","data":{"files":[{"origin":"sales.csv","sha256":"63bf09f39fe371edd3e136c1b7f4fc2cfcc6bcf9362c0a22315bcb8ce5875d7e","name":"sales","file":null,"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}]}],"flags":[],"database":null}}	\N
29aa1f54fef412b7	3	{"step":"chose","language":"python","reason":"it was named"}	\N
29aa1f54fef412b7	4	{"step":"prompted","attempt":1,"template":{"name":"python-tables","version":1,"sha256":"48480eb7e295bd181d0e40dc7c9769758403ae352031f1ed353584638a8f12b6"},"model":"openai/fixture at http://127.0.0.1:38771/v1","prompt":{"messages":[{"role":"system","content":"Answer the question with a short Python program that uses pandas. Use the exact names of the table and its columns. Store the result in a variable named answer. Each table is already loaded, as a pandas DataFrame in the variable of its name. What is known already is in variables of the names given. These functions are defined:\\n- order(item: string):\\nIf there is nothing to compute, reply NO COMPUTATION. If facts are lacking, invent none: reply MISSING FACTS and name them."},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable orders (840 rows):\\n- order_id: integer, 1 to 840\\n- placed: date, 2023-01-02 to 2024-03-07\\n- city: text, one of 'Lyon', 'Oslo', 'Porto'\\n- item: text, such as 'Lamp', 'Desk', 'Stool'\\n- \\"Unit price\\": decimal, in €, 4.50 to 320.00\\n- quantity: integer, 1 to 12\\n\\nProblem: Which city had the highest revenue?"},{"role":"assistant","content":"```python\\nrevenue = orders[\\"Unit price\\"] * orders[\\"quantity\\"]\\nanswer = revenue.groupby(orders[\\"city\\"]).sum().idxmax()\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable orders (840 rows):\\n- order_id: integer, 1 to 840\\n- placed: date, 2023-01-02 to 2024-03-07\\n- city: text, one of 'Lyon', 'Oslo', 'Porto'\\n- item: text, such as 'Lamp', 'Desk', 'Stool'\\n- \\"Unit price\\": decimal, in €, 4.50 to 320.00\\n- quantity: integer, 1 to 12\\n\\nProblem: How many desks were sold last month?"},{"role":"assistant","content":"```python\\nimport pandas as pd\\nfrom datetime import date\\nlast_month = pd.Period(date.today(), \\"M\\") - 1\\nrows = orders[(orders[\\"item\\"] == \\"Desk\\") & (orders[\\"placed\\"].dt.to_period(\\"M\\") == last_month)]\\nanswer = rows[\\"quantity\\"].sum()\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: How many runners are from the ridge club?"},{"role":"assistant","content":"```python\\nrows = race[race[\\"Club\\"] == \\"Ridge\\"]\\nanswer = len(rows)\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: Who has the most points?"},{"role":"assistant","content":"```python\\nrows = race.sort_values(\\"Points\\", ascending=False)\\nanswer = rows[\\"Runner\\"].iloc[0]\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: Which club does Jun Sato run for?"},{"role":"assistant","content":"```python\\nrows = race[race[\\"Runner\\"] == \\"Jun Sato\\"]\\nanswer = rows[\\"Club\\"].iloc[0]\\n```"},{"role":"user","content":"Today is Friday 2024-03-08.\\n\\nTable race (24 rows):\\n- Rank: integer, 1 to 24\\n- Runner: text, such as 'Mia Holm', 'Ade Bello', 'Jun Sato'\\n- Club: text, one of 'Harbour', 'Ridge', 'Valley'\\n- Points: integer, 3 to 88\\n\\nProblem: Who is listed after Mia Holm?"},{"role":"assistant","content":"```python\\nposition = race[\\"Runner\\"].tolist().index(\\"Mia Holm\\")\\nanswer = race[\\"Runner\\"].iloc[position + 1]\\n```"},{"role":"user","content":"Background:\\nThis is one step, half, of a larger task: Order, and halve\\n\\nToday is Thursday 2026-12-31.\\n\\nTable sales (2 rows):\\n- region: text, one of 'North', 'South'\\n- sku: decimal, 1.10 to 2.25\\n- amount: decimal, 4.25 to 10.50\\n- day: date, 2026-11-03 to 2026-11-20\\nKnown already:\\n- placed = 42\\n\\nProblem: Halve placed."}],"stable_prefix":13,"max_output_tokens":2048,"temperature":0.0,"stop":["```output"],"seed":null}}	\N
29aa1f54fef412b7	5	{"step":"replied","reply":{"text":"```python\\nplaced / 0\\n```","finish":"complete","usage":{"model_calls":1,"input_tokens":1348,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":12,"cost_usd":null}},"cached":false,"elapsed_ms":2.81}	\N
29aa1f54fef412b7	6	{"step":"extracted","program":{"language":"python","source":"placed / 0"},"rule":"one python block"}	\N
29aa1f54fef412b7	7	{"step":"executed","request":{"program":{"language":"python","source":"placed / 0"},"args":[],"inputs":[{"path":"sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"},{"path":"sales.parquet","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.parquet"},{"path":"work/sales.csv","content":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","part":"0.csv"}],"tables":[{"name":"sales","columns":[{"name":"region","type":"text"},{"name":"sku","type":"decimal"},{"name":"amount","type":"decimal"},{"name":"day","type":"date"}]}],"limits":{"timeout_ms":60000,"memory_bytes":1073741824,"disk_bytes":268435456,"output_bytes":1048576,"processes":64,"files":10000},"grants":{"hosts":[],"mounts":[],"functions":["order"]},"session":null,"values":[["placed",{"type":"integer","value":42,"text":"42"}]],"seed":6739623777130085,"policy":"strict","allow_imports":[],"answering":true},"execution":{"status":"failed","language":"python","result":null,"stdout":"","stderr":"","exit_code":1,"artifacts":[],"error":{"kind":"runtime","name":"ZeroDivisionError","message":"division by zero","line":1,"trace":"line 1: placed / 0"},"usage":{"wall_ms":3.2,"cpu_ms":2.565,"peak_memory_bytes":8491008},"isolation":"namespaces","toolchain":"python 3.13.16","warnings":[]}}	\N
29aa1f54fef412b7	8	{"step":"rejected","setback":{"kind":"failed","detail":{"kind":"runtime","name":"ZeroDivisionError","message":"division by zero","line":1,"trace":"line 1: placed / 0"}}}	\N
29aa1f54fef412b7	9	{"step":"finished","outcome":{"kind":"failed","detail":{"kind":"failed","detail":{"kind":"runtime","name":"ZeroDivisionError","message":"division by zero","line":1,"trace":"line 1: placed / 0"}}},"timing":{"generation_ms":2.81,"execution_ms":3.2,"overhead_ms":39.344}}	\N
de6ed850a347648a	1	{"step":"started","job":{"command":"ask","question":"Six times seven?","model":"openai/fixture","answer_type":null,"is_eval":true},"inputs":[],"seed":0,"abacist_version":"0.1.0"}	\N
de6ed850a347648a	2	{"step":"chose","language":"python","reason":"no rule suggests another"}	\N
de6ed850a347648a	3	{"step":"prompted","attempt":1,"template":{"name":"python","version":2,"sha256":"0ed4a9764c3d52afd28eb06a0f360e2e9924515deecdfa197cd006511993ed70"},"model":"openai/fixture at http://127.0.0.1:38771/v1","prompt":{"messages":[{"role":"system","content":"Solve the problem step by step with a Python program. Explain each step in a comment. Store the result in a variable named answer.\\nWhere one of these suits the problem better, you may write in it instead, in a block tagged with its name: javascript, sql, bash, formula.\\nIf there is nothing to compute, reply NO COMPUTATION. If facts are lacking, invent none: reply MISSING FACTS and name them."},{"role":"user","content":"Date: Friday 2024-03-08\\nProblem: What day of the week will it be 45 days from now?"},{"role":"assistant","content":"```python\\nfrom datetime import date, timedelta\\n# The date is 2024-03-08, and we add 45 days to it.\\nlater = date(2024, 3, 8) + timedelta(days=45)\\nanswer = later.strftime(\\"%A\\")\\n```"},{"role":"user","content":"Date: Friday 2024-03-08\\nProblem: How many numbers from 1 to 500 are divisible by 7 but not by 3?"},{"role":"assistant","content":"```python\\n# Keep the numbers from 1 to 500 that are divisible by 7 but not by 3.\\nmatches = [n for n in range(1, 501) if n % 7 == 0 and n % 3 != 0]\\nanswer = len(matches)\\n```"},{"role":"user","content":"Date: Friday 2024-03-08\\nProblem: Imran buys 4 notebooks at $2.75 each and a pen that costs twice as much as a notebook. He pays with a $20 bill. How much change does he get?"},{"role":"assistant","content":"```python\\n# A notebook costs $2.75.\\nnotebook_price = 2.75\\n# Imran buys 4 notebooks, so they cost 4 times the price of one notebook.\\nnotebooks_cost = 4 * notebook_price\\n# The pen costs twice as much as a notebook.\\npen_cost = 2 * notebook_price\\n# In total, he spends the cost of the notebooks plus the cost of the pen.\\ntotal_cost = notebooks_cost + pen_cost\\n# He pays with a $20 bill, so his change is 20 minus the total cost.\\nchange = 20 - total_cost\\nanswer = change\\n```"},{"role":"user","content":"Date: Friday 2024-03-08\\nProblem: A library had 1,250 books. It gave away 12% of them, and then shared the rest equally among 4 rooms. How many books are in each room?"},{"role":"assistant","content":"```python\\n# The library had 1250 books.\\nbooks = 1250\\n# It gave away 12% of the books.\\ngiven_away = books * 0.12\\n# The books left are the books it had minus the books it gave away.\\nbooks_left = books - given_away\\n# The books left are shared equally among 4 rooms, so we divide by 4.\\nbooks_per_room = books_left / 4\\nanswer = books_per_room\\n```"},{"role":"user","content":"Date: Friday 2024-03-08\\nProblem: Noor is 5 years older than Leo. Leo is three times as old as Kit, who is 4. What will the sum of their ages be in 2 years?"},{"role":"assistant","content":"```python\\n# Kit is 4 years old.\\nkit = 4\\n# Leo is three times as old as Kit.\\nleo = 3 * kit\\n# Noor is 5 years older than Leo.\\nnoor = leo + 5\\n# In 2 years, each of them will be 2 years older.\\nsum_of_ages = (kit + 2) + (leo + 2) + (noor + 2)\\nanswer = sum_of_ages\\n```"},{"role":"user","content":"Date: Friday 2024-03-08\\nProblem: A cyclist rides 14 km twice a day, 5 days a week. Her brother rides half as far. How many more km does she ride than he does in 3 weeks?"},{"role":"assistant","content":"```python\\n# She rides 14 km twice a day, so she rides 2 times 14 km each day.\\nkm_per_day = 2 * 14\\n# She rides 5 days a week, so we multiply by 5.\\nkm_per_week = km_per_day * 5\\n# In 3 weeks, she rides 3 times as far as in one week.\\nher_km = km_per_week * 3\\n# Her brother rides half as far as she does.\\nhis_km = her_km / 2\\n# To find how many more km she rides, we subtract his distance from her distance.\\ndifference = her_km - his_km\\nanswer = difference\\n```"},{"role":"user","content":"Date: Thursday 2026-12-31\\nProblem: Six times seven?"}],"stable_prefix":13,"max_output_tokens":2048,"temperature":0.0,"stop":["```output"],"seed":0}}	\N
de6ed850a347648a	4	{"step":"replied","reply":{"text":"```python\\n6 * 7\\n```","finish":"complete","usage":{"model_calls":1,"input_tokens":1160,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":12,"cost_usd":null}},"cached":false,"elapsed_ms":7.247}	\N
de6ed850a347648a	5	{"step":"extracted","program":{"language":"python","source":"6 * 7"},"rule":"one python block"}	\N
de6ed850a347648a	6	{"step":"executed","request":{"program":{"language":"python","source":"6 * 7"},"args":[],"inputs":[],"limits":{"timeout_ms":60000,"memory_bytes":1073741824,"disk_bytes":268435456,"output_bytes":1048576,"processes":64,"files":10000},"grants":{"hosts":[],"mounts":[],"functions":[]},"session":null,"seed":0,"policy":"strict","allow_imports":[],"answering":true},"execution":{"status":"ok","language":"python","result":{"type":"integer","value":42,"text":"42"},"stdout":"","stderr":"","exit_code":0,"artifacts":[],"error":null,"usage":{"wall_ms":1.617,"cpu_ms":0.932,"peak_memory_bytes":8638464},"isolation":"namespaces","toolchain":"python 3.13.16","warnings":[]}}	\N
de6ed850a347648a	7	{"step":"weighed","sample":1,"doubts":[],"chance":0.610639233949222}	\N
de6ed850a347648a	8	{"step":"finished","outcome":{"kind":"answered","detail":{"type":"integer","value":42,"text":"42"}},"timing":{"generation_ms":7.247,"execution_ms":1.617,"overhead_ms":33.873}}	\N
26ba074b354e71ce	1	{"step":"started","job":{"command":"ask","question":"Two?","model":"openai/fixture","answer_type":null,"is_eval":true},"inputs":[],"seed":0,"abacist_version":"0.1.0"}	\N
26ba074b354e71ce	2	{"step":"chose","language":"python","reason":"no rule suggests another"}	\N
26ba074b354e71ce	3	{"step":"prompted","attempt":1,"template":{"name":"python","version":2,"sha256":"0ed4a9764c3d52afd28eb06a0f360e2e9924515deecdfa197cd006511993ed70"},"model":"openai/fixture at http://127.0.0.1:38771/v1","prompt":{"messages":[{"role":"system","content":"Solve the problem step by step with a Python program. Explain each step in a comment. Store the result in a variable named answer.\\nWhere one of these suits the problem better, you may write in it instead, in a block tagged with its name: javascript, sql, bash, formula.\\nIf there is nothing to compute, reply NO COMPUTATION. If facts are lacking, invent none: reply MISSING FACTS and name them."},{"role":"user","content":"Date: Friday 2024-03-08\\nProblem: What day of the week will it be 45 days from now?"},{"role":"assistant","content":"```python\\nfrom datetime import date, timedelta\\n# The date is 2024-03-08, and we add 45 days to it.\\nlater = date(2024, 3, 8) + timedelta(days=45)\\nanswer = later.strftime(\\"%A\\")\\n```"},{"role":"user","content":"Date: Friday 2024-03-08\\nProblem: How many numbers from 1 to 500 are divisible by 7 but not by 3?"},{"role":"assistant","content":"```python\\n# Keep the numbers from 1 to 500 that are divisible by 7 but not by 3.\\nmatches = [n for n in range(1, 501) if n % 7 == 0 and n % 3 != 0]\\nanswer = len(matches)\\n```"},{"role":"user","content":"Date: Friday 2024-03-08\\nProblem: Imran buys 4 notebooks at $2.75 each and a pen that costs twice as much as a notebook. He pays with a $20 bill. How much change does he get?"},{"role":"assistant","content":"```python\\n# A notebook costs $2.75.\\nnotebook_price = 2.75\\n# Imran buys 4 notebooks, so they cost 4 times the price of one notebook.\\nnotebooks_cost = 4 * notebook_price\\n# The pen costs twice as much as a notebook.\\npen_cost = 2 * notebook_price\\n# In total, he spends the cost of the notebooks plus the cost of the pen.\\ntotal_cost = notebooks_cost + pen_cost\\n# He pays with a $20 bill, so his change is 20 minus the total cost.\\nchange = 20 - total_cost\\nanswer = change\\n```"},{"role":"user","content":"Date: Friday 2024-03-08\\nProblem: A library had 1,250 books. It gave away 12% of them, and then shared the rest equally among 4 rooms. How many books are in each room?"},{"role":"assistant","content":"```python\\n# The library had 1250 books.\\nbooks = 1250\\n# It gave away 12% of the books.\\ngiven_away = books * 0.12\\n# The books left are the books it had minus the books it gave away.\\nbooks_left = books - given_away\\n# The books left are shared equally among 4 rooms, so we divide by 4.\\nbooks_per_room = books_left / 4\\nanswer = books_per_room\\n```"},{"role":"user","content":"Date: Friday 2024-03-08\\nProblem: Noor is 5 years older than Leo. Leo is three times as old as Kit, who is 4. What will the sum of their ages be in 2 years?"},{"role":"assistant","content":"```python\\n# Kit is 4 years old.\\nkit = 4\\n# Leo is three times as old as Kit.\\nleo = 3 * kit\\n# Noor is 5 years older than Leo.\\nnoor = leo + 5\\n# In 2 years, each of them will be 2 years older.\\nsum_of_ages = (kit + 2) + (leo + 2) + (noor + 2)\\nanswer = sum_of_ages\\n```"},{"role":"user","content":"Date: Friday 2024-03-08\\nProblem: A cyclist rides 14 km twice a day, 5 days a week. Her brother rides half as far. How many more km does she ride than he does in 3 weeks?"},{"role":"assistant","content":"```python\\n# She rides 14 km twice a day, so she rides 2 times 14 km each day.\\nkm_per_day = 2 * 14\\n# She rides 5 days a week, so we multiply by 5.\\nkm_per_week = km_per_day * 5\\n# In 3 weeks, she rides 3 times as far as in one week.\\nher_km = km_per_week * 3\\n# Her brother rides half as far as she does.\\nhis_km = her_km / 2\\n# To find how many more km she rides, we subtract his distance from her distance.\\ndifference = her_km - his_km\\nanswer = difference\\n```"},{"role":"user","content":"Date: Thursday 2026-12-31\\nProblem: Two?"}],"stable_prefix":13,"max_output_tokens":2048,"temperature":0.0,"stop":["```output"],"seed":0}}	\N
26ba074b354e71ce	4	{"step":"replied","reply":{"text":"```python\\n1 + 2\\n```","finish":"complete","usage":{"model_calls":1,"input_tokens":1158,"cached_input_tokens":0,"cache_write_tokens":0,"output_tokens":12,"cost_usd":null}},"cached":false,"elapsed_ms":3.38}	\N
26ba074b354e71ce	5	{"step":"extracted","program":{"language":"python","source":"1 + 2"},"rule":"one python block"}	\N
26ba074b354e71ce	6	{"step":"executed","request":{"program":{"language":"python","source":"1 + 2"},"args":[],"inputs":[],"limits":{"timeout_ms":60000,"memory_bytes":1073741824,"disk_bytes":268435456,"output_bytes":1048576,"processes":64,"files":10000},"grants":{"hosts":[],"mounts":[],"functions":[]},"session":null,"seed":0,"policy":"strict","allow_imports":[],"answering":true},"execution":{"status":"ok","language":"python","result":{"type":"integer","value":3,"text":"3"},"stdout":"","stderr":"","exit_code":0,"artifacts":[],"error":null,"usage":{"wall_ms":1.783,"cpu_ms":0.545,"peak_memory_bytes":9314304},"isolation":"namespaces","toolchain":"python 3.13.16","warnings":[]}}	\N
26ba074b354e71ce	7	{"step":"weighed","sample":1,"doubts":[],"chance":0.610639233949222}	\N
26ba074b354e71ce	8	{"step":"finished","outcome":{"kind":"answered","detail":{"type":"integer","value":3,"text":"3"}},"timing":{"generation_ms":3.38,"execution_ms":1.783,"overhead_ms":7.548}}	\N
\.


--
-- Data for Name: tokens; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.tokens (name, sha256, created_at, body) FROM stdin;
reports	026e437be5d71026407b909ede55658ef975dffd88d2be0e557104fe7f5fcf78	2026-12-31T05:13:54.70716345Z	{"format":1,"scopes":["runs"],"requests_per_minute":null,"concurrency":null,"budget":{"max_tokens":null,"max_cost":null,"period":"month"},"offer":{"models":[],"databases":[],"allow_write":[],"mounts":[],"allow_host":[],"secret":[],"pass_env":[],"tools":[],"browser":false,"apply":false}}
\.


--
-- Data for Name: turns; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.turns (id, session, ended_at, parent, is_undone, body, state, owner) FROM stdin;
1	budget	2026-12-31T05:13:35.088335127Z	\N	f	{"run":"398da86c5acfe1ad","question":null,"program":{"language":"python","source":"rate = 3\\nsales.loc[0, 'amount'] = 20\\nopen('kept.txt', 'w').write('kept')\\nrate"},"result":{"type":"integer","value":3,"text":"3"},"was_private":false}	{"format":1,"is_saved":true,"is_private":false,"context":null,"sources":[{"source":{"origin":"sales.csv","name":"sales","sha256":"63bf09f39fe371edd3e136c1b7f4fc2cfcc6bcf9362c0a22315bcb8ce5875d7e","format":"CSV, cells between commas, UTF-8","file":null,"tables":[{"name":"sales","sheet":null,"rows":2,"columns":[{"name":"region","type":"text","unit":null,"nulls":0,"range":null,"values":["North","South"],"has_more_values":false,"references":null},{"name":"sku","type":"decimal","unit":null,"nulls":0,"range":["1.10","2.25"],"values":[],"has_more_values":false,"references":null},{"name":"amount","type":"decimal","unit":null,"nulls":0,"range":["4.25","10.50"],"values":[],"has_more_values":false,"references":null},{"name":"day","type":"date","unit":null,"nulls":0,"range":["2026-11-03","2026-11-20"],"values":[],"has_more_values":false,"references":null}],"notes":[]}]},"key":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","bytes":77}],"variables":[{"variable":{"name":"sales","outline":"table of 2 rows, with the columns region (str), sku (float64), amount (float64), day (datetime64[us])","preview":"","is_table":true,"stamp":"b84eee7d2ccdeda20189e5bd1caacc8b","problem":null},"pickle":"6dc3eaa49786e6279de4fbb2338a243b3daf9d667397fa078caa7ea0c12f1f8b","datum":"ef479f28ba781ee9953ca250424f687093afa1cb389db7ce6abb58d075f923df"},{"variable":{"name":"rate","outline":"int","preview":"3","is_table":false,"stamp":"f20eca1c87acdcf3a9f44026687be53c96b2f817533b8d55da475996e5bacdc1","problem":null},"pickle":"f20eca1c87acdcf3a9f44026687be53c96b2f817533b8d55da475996e5bacdc1","datum":"89e8b6a34cf0162bf08599be160be9151151813b49f19477cc6d61a1b3a604c7"}],"files":{"kept.txt":"79f076abdd19a752db7267bfff2f9022161d120dea919fdaca2ffdfc24ca8c96"}}	
2	budget	2026-12-31T05:13:35.606218234Z	1	f	{"run":"273a690f251b2be6","question":"Twice the rate?","program":{"language":"python","source":"rate * 2"},"result":{"type":"integer","value":6,"text":"6"},"was_private":false}	{"format":1,"is_saved":true,"is_private":false,"context":null,"sources":[{"source":{"origin":"sales.csv","name":"sales","sha256":"63bf09f39fe371edd3e136c1b7f4fc2cfcc6bcf9362c0a22315bcb8ce5875d7e","format":"CSV, cells between commas, UTF-8","file":null,"tables":[{"name":"sales","sheet":null,"rows":2,"columns":[{"name":"region","type":"text","unit":null,"nulls":0,"range":null,"values":["North","South"],"has_more_values":false,"references":null},{"name":"sku","type":"decimal","unit":null,"nulls":0,"range":["1.10","2.25"],"values":[],"has_more_values":false,"references":null},{"name":"amount","type":"decimal","unit":null,"nulls":0,"range":["4.25","10.50"],"values":[],"has_more_values":false,"references":null},{"name":"day","type":"date","unit":null,"nulls":0,"range":["2026-11-03","2026-11-20"],"values":[],"has_more_values":false,"references":null}],"notes":[]}]},"key":"4f35b6d84046fcf28511f9263d6136a5f6920c7d8df8ed838ba0eab2e8b57da2","bytes":77}],"variables":[{"variable":{"name":"sales","outline":"table of 2 rows, with the columns region (str), sku (float64), amount (float64), day (datetime64[us])","preview":"","is_table":true,"stamp":"b84eee7d2ccdeda20189e5bd1caacc8b","problem":null},"pickle":"6dc3eaa49786e6279de4fbb2338a243b3daf9d667397fa078caa7ea0c12f1f8b","datum":"ef479f28ba781ee9953ca250424f687093afa1cb389db7ce6abb58d075f923df"},{"variable":{"name":"rate","outline":"int","preview":"3","is_table":false,"stamp":"f20eca1c87acdcf3a9f44026687be53c96b2f817533b8d55da475996e5bacdc1","problem":null},"pickle":"f20eca1c87acdcf3a9f44026687be53c96b2f817533b8d55da475996e5bacdc1","datum":"89e8b6a34cf0162bf08599be160be9151151813b49f19477cc6d61a1b3a604c7"}],"files":{"kept.txt":"79f076abdd19a752db7267bfff2f9022161d120dea919fdaca2ffdfc24ca8c96"}}	
\.


--
-- Data for Name: unchained; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.unchained ("position", id) FROM stdin;
\.


--
-- Data for Name: uses; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.uses (run_id, sha256) FROM stdin;
398da86c5acfe1ad	79f076abdd19a752db7267bfff2f9022161d120dea919fdaca2ffdfc24ca8c96
76c2c296546ab334	2d1fd0086934aca9129323fd90ba6b15f8bf49189888307a3a0a743e9211d084
581b7a405adc0d11	6377426c7f20be64094a16f1ca520ce5d182dbee213dc609d6722e73de2fa2b1
29aa1f54fef412b7	fc9a53b9b1821418615eb8c343e9b0e2fdc5c1fbbb33106dbe4f45a1ed7470b3
\.


--
-- Data for Name: writes; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.writes (run_id, is_done, by_run) FROM stdin;
581b7a405adc0d11	t	581b7a405adc0d11
9d0d402484887a77	t	9d0d402484887a77
\.


--
-- Name: evals_position_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.evals_position_seq', 1, true);


--
-- Name: examples_position_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.examples_position_seq', 1, true);


--
-- Name: jobs_position_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.jobs_position_seq', 1, false);


--
-- Name: programs_position_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.programs_position_seq', 2, true);


--
-- Name: reviews_position_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.reviews_position_seq', 1, false);


--
-- Name: runs_position_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.runs_position_seq', 19, true);


--
-- Name: turns_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.turns_id_seq', 2, true);


--
-- Name: _sqlx_migrations _sqlx_migrations_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);


--
-- Name: abandoned abandoned_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.abandoned
    ADD CONSTRAINT abandoned_pkey PRIMARY KEY (run_id);


--
-- Name: blobs blobs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.blobs
    ADD CONSTRAINT blobs_pkey PRIMARY KEY (sha256);


--
-- Name: chain chain_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.chain
    ADD CONSTRAINT chain_pkey PRIMARY KEY ("position");


--
-- Name: chain chain_run_id_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.chain
    ADD CONSTRAINT chain_run_id_key UNIQUE (run_id);


--
-- Name: digests digests_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.digests
    ADD CONSTRAINT digests_pkey PRIMARY KEY (run_id);


--
-- Name: eval_days eval_days_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.eval_days
    ADD CONSTRAINT eval_days_pkey PRIMARY KEY (key);


--
-- Name: evals evals_id_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.evals
    ADD CONSTRAINT evals_id_key UNIQUE (id);


--
-- Name: evals evals_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.evals
    ADD CONSTRAINT evals_pkey PRIMARY KEY ("position");


--
-- Name: examples examples_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.examples
    ADD CONSTRAINT examples_pkey PRIMARY KEY ("position");


--
-- Name: examples examples_run_id_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.examples
    ADD CONSTRAINT examples_run_id_key UNIQUE (run_id);


--
-- Name: files files_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.files
    ADD CONSTRAINT files_pkey PRIMARY KEY (path);


--
-- Name: flows flows_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.flows
    ADD CONSTRAINT flows_pkey PRIMARY KEY (identity);


--
-- Name: jobs jobs_id_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_id_key UNIQUE (id);


--
-- Name: jobs jobs_owner_key_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_owner_key_key UNIQUE (owner, key);


--
-- Name: jobs jobs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY ("position");


--
-- Name: paces paces_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.paces
    ADD CONSTRAINT paces_pkey PRIMARY KEY (owner);


--
-- Name: programs programs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.programs
    ADD CONSTRAINT programs_pkey PRIMARY KEY ("position");


--
-- Name: programs programs_run_id_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.programs
    ADD CONSTRAINT programs_run_id_key UNIQUE (run_id);


--
-- Name: ratings ratings_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.ratings
    ADD CONSTRAINT ratings_pkey PRIMARY KEY (run_id);


--
-- Name: replies replies_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.replies
    ADD CONSTRAINT replies_pkey PRIMARY KEY (key);


--
-- Name: reviews reviews_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.reviews
    ADD CONSTRAINT reviews_pkey PRIMARY KEY ("position");


--
-- Name: reviews reviews_run_id_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.reviews
    ADD CONSTRAINT reviews_run_id_key UNIQUE (run_id);


--
-- Name: runs runs_id_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_id_key UNIQUE (id);


--
-- Name: runs runs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY ("position");


--
-- Name: spending spending_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.spending
    ADD CONSTRAINT spending_pkey PRIMARY KEY (owner, period);


--
-- Name: steps steps_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.steps
    ADD CONSTRAINT steps_pkey PRIMARY KEY (run_id, "position");


--
-- Name: tokens tokens_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (name);


--
-- Name: tokens tokens_sha256_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_sha256_key UNIQUE (sha256);


--
-- Name: turns turns_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.turns
    ADD CONSTRAINT turns_pkey PRIMARY KEY (id);


--
-- Name: uses uses_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.uses
    ADD CONSTRAINT uses_pkey PRIMARY KEY (run_id, sha256);


--
-- Name: writes writes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.writes
    ADD CONSTRAINT writes_pkey PRIMARY KEY (run_id);


--
-- Name: flows_by_run; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX flows_by_run ON public.flows USING btree (run_id);


--
-- Name: jobs_by_status; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX jobs_by_status ON public.jobs USING btree (status, kind, owner, "position");


--
-- Name: programs_by_key; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX programs_by_key ON public.programs USING btree (key);


--
-- Name: runs_by_owner; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX runs_by_owner ON public.runs USING btree (owner, "position");


--
-- Name: steps_by_blob; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX steps_by_blob ON public.steps USING btree (blob) WHERE (blob IS NOT NULL);


--
-- Name: turns_by_session; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX turns_by_session ON public.turns USING btree (session, id);


--
-- Name: uses_by_blob; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX uses_by_blob ON public.uses USING btree (sha256);


--
-- Name: incoming arrive; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER arrive INSTEAD OF INSERT ON public.incoming FOR EACH ROW EXECUTE FUNCTION public.arrive();


--
-- Name: abandoned take_a_turn; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER take_a_turn BEFORE INSERT ON public.abandoned FOR EACH STATEMENT EXECUTE FUNCTION public.take_a_turn();


--
-- Name: chain take_a_turn; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER take_a_turn BEFORE INSERT ON public.chain FOR EACH STATEMENT EXECUTE FUNCTION public.take_a_turn();


--
-- Name: incoming take_a_turn; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER take_a_turn BEFORE INSERT ON public.incoming FOR EACH STATEMENT EXECUTE FUNCTION public.take_a_turn();


--
-- Name: digests digests_run_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.digests
    ADD CONSTRAINT digests_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;


--
-- Name: flows flows_run_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.flows
    ADD CONSTRAINT flows_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;


--
-- Name: programs programs_run_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.programs
    ADD CONSTRAINT programs_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;


--
-- Name: ratings ratings_run_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.ratings
    ADD CONSTRAINT ratings_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;


--
-- Name: reviews reviews_run_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.reviews
    ADD CONSTRAINT reviews_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;


--
-- Name: steps steps_blob_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.steps
    ADD CONSTRAINT steps_blob_fkey FOREIGN KEY (blob) REFERENCES public.blobs(sha256);


--
-- Name: steps steps_run_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.steps
    ADD CONSTRAINT steps_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;


--
-- Name: writes writes_run_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.writes
    ADD CONSTRAINT writes_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;


--
-- PostgreSQL database dump complete
--

\unrestrict lIRw8sdx08SByYVi07mUk2SztqF7eMEA5ZTBXbuyzpeTBWhFj1F1RuyZL6MtVhc

