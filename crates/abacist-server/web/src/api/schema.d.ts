// Made by scripts/types.js. Do not edit.
export interface paths {
    "/v1/ask": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: operations["ask"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/exec": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: operations["exec"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/calls/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: operations["reply_to_call"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/jobs": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: operations["submit_job"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/jobs/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["show_job"];
        put?: never;
        post?: never;
        delete: operations["cancel_job"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/files": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["list_files"];
        put?: never;
        post: operations["upload_file"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/files/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["show_file"];
        put?: never;
        post?: never;
        delete: operations["delete_file"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/files/{id}/content": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["download_file"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/inspect": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: operations["inspect"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/glossary": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["list_glossary"];
        put?: never;
        post: operations["add_glossary_entry"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/glossary/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post?: never;
        delete: operations["remove_glossary_entry"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["list_sessions"];
        put?: never;
        post: operations["name_a_session"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{name}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["show_session"];
        put?: never;
        post?: never;
        delete: operations["delete_session"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{name}/fork": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: operations["fork_session"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{name}/undo": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: operations["undo_turn"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{name}/title": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put: operations["set_title"];
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{name}/turns": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["list_turns"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/sessions/{name}/report": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["download_session_report"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/recipes": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["list_recipes"];
        put?: never;
        post: operations["save_recipe"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/recipes/{name}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["show_recipe"];
        put?: never;
        post?: never;
        delete: operations["delete_recipe"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/recipes/{name}/run": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: operations["run_recipe"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/recipes/{name}/inspect": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: operations["inspect_for_recipe"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/recipes/{name}/content": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["download_recipe"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/flows": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: operations["run_flow"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/runs": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["list_runs"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/runs/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["show_run"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/runs/{id}/result": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["download_result"];
        put?: never;
        post: operations["export_result"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/runs/{id}/report": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["download_report"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/runs/{id}/artifacts/{name}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["download_artifact"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/runs/{id}/replay": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: operations["replay_run"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/runs/{id}/apply": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: operations["apply_run"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/runs/{id}/rating": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: operations["rate_run"];
        delete: operations["clear_rating"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/reviews": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["list_reviews"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/reviews/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["show_review"];
        put?: never;
        post: operations["decide_review"];
        delete: operations["reopen_review"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/reviews/{id}/try": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: operations["try_program"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/stats": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["stats"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/evals": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["list_evals"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/evals/compare": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["compare_evals"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/server": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["about"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/metrics": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["metrics"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/chat/completions": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: operations["chat_completions"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/models": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["list_models"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/run_code": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: operations["run_code"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/execute": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: operations["execute_cell"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/contexts": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["list_contexts"];
        put?: never;
        post: operations["create_context"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/contexts/{id}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post?: never;
        delete: operations["remove_context"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/contexts/{id}/restart": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: operations["restart_context"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v2/execute": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post: operations["execute_files"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api/v2/runtimes": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["list_runtimes"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/healthz": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get: operations["health"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
}
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        About: {
            version: string;
            token: string;
            rights: components["schemas"]["Rights"];
            models: string[];
            languages: components["schemas"]["Language"][];
            isolation: components["schemas"]["Isolation"];
            limits: components["schemas"]["Limits"];
            max_body_bytes: number;
            max_upload_bytes: number;
            progress?: components["schemas"]["Progress"] | null;
        };
        Abstention: {
            kind: "no_winner";
        } | {
            kind: "not_confident";
        } | {
            kind: "no_computation";
        } | {
            detail: string;
            kind: "missing_facts";
        } | {
            detail: string;
            kind: "ambiguous";
        };
        Agreement: {
            for: number;
            of: number;
        };
        Allowance: {
            max_tokens?: number | null;
            max_cost?: number | null;
            period: components["schemas"]["Period"];
        };
        Answer: {
            id: string;
            status: components["schemas"]["AnswerStatus"];
            result?: components["schemas"]["TypedValue"] | null;
            program?: components["schemas"]["Program"] | null;
            language_reason?: string | null;
            agreement: components["schemas"]["Agreement"];
            confident: boolean;
            confidence_reason?: string | null;
            assumptions: string[];
            citations?: components["schemas"]["Citation"][];
            fixes?: string[];
            asks?: string | null;
            candidates: components["schemas"]["Candidate"][];
            doubts: components["schemas"]["Doubt"][];
            model: string;
            session?: string | null;
            isolation?: components["schemas"]["Isolation"] | null;
            review?: string | null;
            artifacts: components["schemas"]["Artifact"][];
            changes?: components["schemas"]["Change"][];
            staged?: boolean;
            workings?: components["schemas"]["Working"][];
            reused?: string | null;
            warnings: string[];
            error?: components["schemas"]["Problem"] | null;
            usage: components["schemas"]["Usage"];
            timing: components["schemas"]["Timing"];
        };
        AnswerStatus: "answered" | "abstained" | "failed";
        Answered: components["schemas"]["Answer"] & {
            rendered?: string | null;
            plan?: string | null;
        };
        Applied: {
            runs: components["schemas"]["Executed"][];
        };
        Artifact: {
            name: string;
            media_type: string;
            bytes: number;
            sha256?: string;
            url?: string | null;
        };
        AskBody: {
            question: string;
            context?: string | null;
            glossary?: string | null;
            system?: string | null;
            language?: string | null;
            session?: string | null;
            type?: components["schemas"]["ValueType"] | null;
            model?: string | null;
            samples?: number | null;
            confirm?: boolean | null;
            max_looks?: number | null;
            attempts?: number | null;
            approaches?: string[];
            fallbacks?: string[];
            template?: string | null;
            max_tokens?: number | null;
            max_cost?: number | null;
            max_steps?: number | null;
            user?: string | null;
            private?: boolean;
            fresh?: boolean;
            dry_run?: boolean;
            plan?: boolean;
            agent?: boolean;
            stream?: boolean;
            files?: string[];
            folders?: {
                [key: string]: {
                    [key: string]: string;
                };
            };
            db?: string | null;
            allow_write?: boolean;
            encoding?: string | null;
            sheet?: string[];
            header_row?: number | null;
            date_order?: string | null;
            decimal?: string | null;
            column_type?: {
                [key: string]: string;
            };
            missing?: string[];
            keep_rows?: boolean;
            allow_host?: string[];
            secret?: string[];
            pass_env?: string[];
            mount?: string[];
            tool?: string[];
            browser?: boolean;
            apply?: boolean;
            timeout_ms?: number | null;
            cpu_ms?: number | null;
            memory_bytes?: number | null;
            disk_bytes?: number | null;
            output_bytes?: number | null;
            transfer_bytes?: number | null;
            max_processes?: number | null;
            max_files?: number | null;
            max_rows?: number | null;
            policy?: components["schemas"]["Policy"] | null;
            isolation?: components["schemas"]["Isolation"] | null;
            seed?: number | null;
            plot_format?: string | null;
            schema?: Record<string, never> | null;
            format?: string | null;
            answer_template?: string | null;
            explain?: boolean;
        };
        Attachment: {
            path: string;
            content: string;
            part: string;
            is_writable?: boolean;
        };
        AttemptError: {
            kind: "no_program";
        } | {
            kind: "truncated";
        } | {
            kind: "looped";
        } | {
            kind: "refused";
        } | {
            kind: "repeated";
        } | {
            detail: components["schemas"]["Failure"];
            kind: "failed";
        } | {
            detail: string;
            kind: "no_value";
        };
        Breakdown: {
            dimension: components["schemas"]["Dimension"];
            groups: components["schemas"]["Group"][];
        };
        CallReply: {
            returned?: unknown;
            raised?: components["schemas"]["Raised"] | null;
        };
        Candidate: {
            result: components["schemas"]["TypedValue"];
            program: components["schemas"]["Program"];
            sample: number;
            votes: number;
            weight: number;
        };
        Cell: {
            code: string;
            context_id?: string | null;
            language?: string | null;
            env_vars?: {
                [key: string]: string;
            } | null;
        };
        Change: {
            kind: components["schemas"]["ChangeKind"];
            path: string;
            bytes?: number | null;
        };
        ChangeKind: "added" | "changed" | "removed";
        ChangedBlock: {
            offset: number;
            before: string;
            after: string;
        };
        ChatChoice: {
            index: number;
            message: components["schemas"]["Said"];
            finish_reason: string;
        };
        ChatContent: string | components["schemas"]["ChatPart"][];
        ChatMessage: {
            role: components["schemas"]["Speaker"];
            content?: components["schemas"]["ChatContent"] | null;
        };
        ChatPart: {
            type: string;
            text?: string | null;
        };
        ChatRequest: {
            model?: string | null;
            messages: components["schemas"]["ChatMessage"][];
            stream?: boolean | null;
            stream_options?: components["schemas"]["StreamOptions"] | null;
            response_format?: components["schemas"]["ResponseFormat"] | null;
            max_completion_tokens?: number | null;
            max_tokens?: number | null;
            temperature?: number | null;
            seed?: number | null;
            user?: string | null;
            n?: number | null;
            tool_choice?: unknown;
        };
        ChatUsage: {
            prompt_tokens: number;
            completion_tokens: number;
            total_tokens: number;
        };
        Choice: "accept" | "edit" | "reject";
        Citation: {
            what: string;
            file: string;
            pages: number[];
            section?: string | null;
            quote?: string | null;
        };
        CodeContext: {
            id: string;
            language: components["schemas"]["Language"];
            cwd: string;
        };
        Column: {
            name: string;
            type: string;
            is_unusual?: boolean;
            unit?: string | null;
            hint?: string | null;
            nulls: number;
            range?: string[] | null;
            values: string[];
            has_more_values: boolean;
            references?: string | null;
            is_reference_found?: boolean;
            is_primary_key?: boolean;
            is_unique?: boolean;
            comment?: string | null;
        };
        ColumnShape: {
            name: string;
            type: string;
            is_unusual?: boolean;
        };
        CommandResult: {
            status: string;
            execution_time: number;
            cpu_time: number;
            return_code?: number | null;
            stdout: string;
            stderr: string;
        };
        CommitEvidence: {
            transaction: number;
            server_started: string;
            database: "postgres";
        } | {
            schema_version: number;
            blocks: components["schemas"]["ChangedBlock"][];
            database: "sqlite";
        } | {
            before: string;
            after: string;
            database: "duckdb";
        } | {
            database: "mysql";
        };
        Comparison: {
            names: string[];
            by_leader: boolean;
            a: components["schemas"]["Rate"];
            b: components["schemas"]["Rate"];
            difference: components["schemas"]["Difference"];
            p_value: number;
            unpaired: number;
            gained: components["schemas"]["Flip"][];
            lost: components["schemas"]["Flip"][];
        };
        Completion: {
            id: string;
            object: string;
            created: number;
            model: string;
            choices: components["schemas"]["ChatChoice"][];
            usage: components["schemas"]["ChatUsage"];
            abacist: components["schemas"]["Provenance"];
        };
        Conversation: components["schemas"]["SessionSummary"] & {
            title: string;
        };
        DataShape: {
            files: components["schemas"]["FileShape"][];
            flags: [
                string,
                string
            ][];
            database?: components["schemas"]["DatabaseShape"] | null;
        };
        DatabaseShape: {
            target: string;
            engine: string;
            may_write: boolean;
            tables: components["schemas"]["TableShape"][];
        };
        Decide: {
            decision: components["schemas"]["Choice"];
            candidate?: number | null;
            program?: components["schemas"]["Program"] | null;
        };
        Decided: {
            decision?: string | null;
            answer?: string | null;
        };
        Delivery: "answered" | "never_left" | "no_reply" | "answered_earlier";
        Difference: {
            share: number;
            interval: number[];
        };
        Dimension: "model" | "language" | "template" | "variant" | "day";
        Doubt: {
            check: string;
            detail: string;
        };
        Error: {
            kind: components["schemas"]["ErrorKind"];
            message: string;
            hint?: string | null;
        };
        ErrorKind: "usage" | "model" | "budget" | "setup" | "storage" | "interrupted" | "busy" | "worker_lost" | "set_aside";
        Evals: {
            evals: components["schemas"]["PastEval"][];
        };
        ExecBody: {
            language?: components["schemas"]["Language"] | null;
            source: string;
            stdin?: string | null;
            args?: string[];
            session?: string | null;
            edits?: string | null;
            type?: components["schemas"]["ValueType"] | null;
            style?: components["schemas"]["Style"];
            variables?: Record<string, never>;
            functions?: string[];
            function_timeout_ms?: number | null;
            stream?: boolean;
            files?: string[];
            folders?: {
                [key: string]: {
                    [key: string]: string;
                };
            };
            db?: string | null;
            allow_write?: boolean;
            encoding?: string | null;
            sheet?: string[];
            header_row?: number | null;
            date_order?: string | null;
            decimal?: string | null;
            column_type?: {
                [key: string]: string;
            };
            missing?: string[];
            keep_rows?: boolean;
            allow_host?: string[];
            secret?: string[];
            pass_env?: string[];
            mount?: string[];
            tool?: string[];
            browser?: boolean;
            apply?: boolean;
            timeout_ms?: number | null;
            cpu_ms?: number | null;
            memory_bytes?: number | null;
            disk_bytes?: number | null;
            output_bytes?: number | null;
            transfer_bytes?: number | null;
            max_processes?: number | null;
            max_files?: number | null;
            max_rows?: number | null;
            policy?: components["schemas"]["Policy"] | null;
            isolation?: components["schemas"]["Isolation"] | null;
            seed?: number | null;
            plot_format?: string | null;
            schema?: Record<string, never> | null;
            format?: string | null;
            answer_template?: string | null;
            explain?: boolean;
        };
        ExecRequest: {
            program: components["schemas"]["Program"];
            stdin?: number[];
            args: string[];
            inputs: components["schemas"]["Attachment"][];
            tables?: components["schemas"]["TableShape"][];
            limits: components["schemas"]["Limits"];
            grants: components["schemas"]["Grants"];
            session?: string | null;
            values?: [
                string,
                unknown
            ][];
            variables?: Record<string, never>;
            seed?: number | null;
            policy: components["schemas"]["Policy"];
            allow_imports: string[];
            allow_commands?: string[];
            answering: boolean;
            explains?: boolean;
            plots_as_svg?: boolean;
            style?: components["schemas"]["Style"];
        };
        ExecStatus: "ok" | "failed";
        ExecuteFiles: {
            language: string;
            version?: string | null;
            files: components["schemas"]["SourceFile"][];
            stdin?: string | null;
            args?: string[] | null;
            run_timeout?: number | null;
            run_cpu_time?: number | null;
            run_memory_limit?: number | null;
        };
        Executed: components["schemas"]["Execution"] & {
            id: string;
            session?: string | null;
            staged: boolean;
            steps?: [
                string,
                string
            ][];
            rendered?: string | null;
        };
        ExecutedFiles: {
            language: string;
            version: string;
            run: components["schemas"]["Stage"];
            compile?: components["schemas"]["Stage"] | null;
        };
        Execution: {
            status: components["schemas"]["ExecStatus"];
            language: components["schemas"]["Language"];
            result?: components["schemas"]["TypedValue"] | null;
            stdout: string;
            stderr: string;
            exit_code: number;
            artifacts: components["schemas"]["Artifact"][];
            error?: components["schemas"]["Failure"] | null;
            usage: components["schemas"]["Resources"];
            isolation: components["schemas"]["Isolation"];
            toolchain: string;
            warnings: string[];
            workings?: components["schemas"]["Working"][];
            changes?: components["schemas"]["Change"][];
        };
        Export: {
            format: string;
            order?: number[] | null;
        };
        Failure: {
            kind: components["schemas"]["FailureKind"];
            name: string;
            message: string;
            line?: number | null;
            trace: string;
        };
        FailureKind: "syntax" | "runtime" | "blocked" | "timeout" | "memory" | "output" | "processes" | "disk";
        Fault: {
            status: string;
            result?: Record<string, never> | null;
            error: components["schemas"]["Problem"];
            message: string;
            id?: string | null;
        };
        FileShape: {
            origin: string;
            sha256: string;
            name: string;
            file?: string | null;
            tables: components["schemas"]["TableShape"][];
            members?: components["schemas"]["MemberFile"][];
            content?: string | null;
        };
        Files: {
            files: components["schemas"]["Upload"][];
        };
        Finish: "complete" | "length" | "refused" | "looped";
        Flip: {
            set: string;
            line: number;
            input: string;
            target: string;
            a: string;
            b: string;
        };
        FunctionCall: {
            id: string;
            name: string;
            arguments: unknown;
        };
        FunctionSpec: {
            name: string;
            description: string;
            parameters: unknown;
        };
        Glossary: {
            entries: components["schemas"]["GlossaryEntry"][];
        };
        GlossaryEntry: {
            id: string;
            text: string;
            data: string[];
            keys: string[];
        };
        Grants: {
            hosts?: string[];
            mounts?: components["schemas"]["Mount"][];
            functions?: string[];
            callbacks?: string[];
            secrets?: string[];
            variables?: string[];
            browser?: boolean;
        };
        Group: {
            name: string;
            runs: number;
            answered: components["schemas"]["Rate"];
            abstained: number;
            failed: number;
            confident: number;
            right: components["schemas"]["Rate"];
            against?: [
                string,
                {
                    share: number;
                    interval: number[];
                }
            ] | null;
            error_kinds: {
                [key: string]: number;
            };
            usage: components["schemas"]["Usage"];
            latency_ms: components["schemas"]["Percentiles"];
            phases_ms: components["schemas"]["Phases"];
            days?: components["schemas"]["Group"][];
        };
        Health: {
            status: string;
        };
        HttpRequest: {
            method: string;
            url: string;
            status?: number | null;
            bytes_sent: number;
            bytes_received: number;
            problem?: string | null;
        };
        Input: {
            name: string;
            sha256: string;
        };
        InspectBody: {
            files?: string[];
            folders?: {
                [key: string]: {
                    [key: string]: string;
                };
            };
            db?: string | null;
            allow_write?: boolean;
            encoding?: string | null;
            sheet?: string[];
            header_row?: number | null;
            date_order?: string | null;
            decimal?: string | null;
            column_type?: {
                [key: string]: string;
            };
            missing?: string[];
            keep_rows?: boolean;
            allow_host?: string[];
            secret?: string[];
            pass_env?: string[];
            mount?: string[];
            tool?: string[];
            browser?: boolean;
            apply?: boolean;
            timeout_ms?: number | null;
            cpu_ms?: number | null;
            memory_bytes?: number | null;
            disk_bytes?: number | null;
            output_bytes?: number | null;
            transfer_bytes?: number | null;
            max_processes?: number | null;
            max_files?: number | null;
            max_rows?: number | null;
            policy?: components["schemas"]["Policy"] | null;
            isolation?: components["schemas"]["Isolation"] | null;
            seed?: number | null;
            plot_format?: string | null;
            schema?: Record<string, never> | null;
            format?: string | null;
            answer_template?: string | null;
            explain?: boolean;
        };
        InspectedDatabase: {
            target: string;
            engine: string;
            tables: components["schemas"]["Table"][];
            notes: string[];
        };
        Inspection: {
            files: components["schemas"]["Source"][];
            database?: components["schemas"]["InspectedDatabase"] | null;
        };
        Isolation: "namespaces" | "gvisor" | "landlock";
        Job: {
            question: string;
            model: string;
            answer_type?: components["schemas"]["ValueType"] | null;
            schema?: unknown;
            is_eval?: boolean;
            command: "ask";
        } | {
            program: components["schemas"]["Program"];
            question?: string | null;
            recipe?: string | null;
            answer_type?: components["schemas"]["ValueType"] | null;
            schema?: unknown;
            command: "exec";
        } | {
            name: string;
            text: string;
            command: "flow";
        };
        JobBody: {
            exec?: components["schemas"]["ExecBody"] | null;
            ask?: components["schemas"]["AskBody"] | null;
            idempotency_key?: string | null;
        };
        JobState: {
            id: string;
            status: components["schemas"]["JobStatus"];
            created_at: string;
            output?: Record<string, never> | null;
        };
        JobStatus: "queued" | "running" | "done";
        Language: "python" | "javascript" | "sql" | "bash" | "powershell" | "cpp" | "julia" | "formula";
        Limits: {
            timeout_ms: number;
            max_wait_ms?: number;
            cpu_ms?: number | null;
            memory_bytes: number;
            disk_bytes: number;
            output_bytes: number;
            processes: number;
            files: number;
        };
        MemberFile: {
            name: string;
            sha256: string;
        };
        Message: {
            role: components["schemas"]["Role"];
            content: string;
            function_call?: components["schemas"]["FunctionCall"] | null;
        };
        ModelCard: {
            id: string;
            object: string;
            created: number;
            owned_by: string;
        };
        Models: {
            object: string;
            data: components["schemas"]["ModelCard"][];
        };
        Mount: {
            path: string;
            is_writable: boolean;
        };
        NamedRecipe: components["schemas"]["RecipeSummary"] & {
            name: string;
            notes?: string[];
            text?: string | null;
        };
        NamedSchema: {
            schema?: unknown;
        };
        NewContext: {
            language?: string | null;
        };
        NewEntryBody: {
            text: string;
            files?: string[];
            folders?: {
                [key: string]: {
                    [key: string]: string;
                };
            };
            db?: string | null;
            allow_write?: boolean;
            encoding?: string | null;
            sheet?: string[];
            header_row?: number | null;
            date_order?: string | null;
            decimal?: string | null;
            column_type?: {
                [key: string]: string;
            };
            missing?: string[];
            keep_rows?: boolean;
            allow_host?: string[];
            secret?: string[];
            pass_env?: string[];
            mount?: string[];
            tool?: string[];
            browser?: boolean;
            apply?: boolean;
            timeout_ms?: number | null;
            cpu_ms?: number | null;
            memory_bytes?: number | null;
            disk_bytes?: number | null;
            output_bytes?: number | null;
            transfer_bytes?: number | null;
            max_processes?: number | null;
            max_files?: number | null;
            max_rows?: number | null;
            policy?: components["schemas"]["Policy"] | null;
            isolation?: components["schemas"]["Isolation"] | null;
            seed?: number | null;
            plot_format?: string | null;
            schema?: Record<string, never> | null;
            format?: string | null;
            answer_template?: string | null;
            explain?: boolean;
        };
        NewSession: {
            session: string;
        };
        Offer: {
            models?: string[];
            databases?: string[];
            allow_write?: string[];
            mounts?: string[];
            allow_host?: string[];
            secret?: string[];
            pass_env?: string[];
            tools?: string[];
            browser?: boolean;
            apply?: boolean;
        };
        Outcome: {
            detail: components["schemas"]["TypedValue"];
            kind: "answered";
        } | {
            detail: components["schemas"]["TypedValue"] | null;
            kind: "ran";
        } | {
            kind: "drafted";
        } | {
            detail: components["schemas"]["Abstention"];
            kind: "abstained";
        } | {
            detail: components["schemas"]["AttemptError"];
            kind: "failed";
        } | {
            detail: components["schemas"]["Error"];
            kind: "error";
        };
        PastEval: {
            id: string;
            ended_at: string;
            sets: string[];
            method: string;
            model: string;
            configuration: string;
            right: components["schemas"]["Rate"];
            usage: components["schemas"]["Usage"];
        };
        Percentiles: {
            p50: number;
            p95: number;
            p99: number;
        };
        Period: "day" | "month" | "ever";
        Phases: {
            generation: components["schemas"]["Percentiles"];
            execution: components["schemas"]["Percentiles"];
            overhead: components["schemas"]["Percentiles"];
        };
        Policy: "strict" | "open";
        Problem: {
            kind: string;
            name?: string | null;
            message: string;
            line?: number | null;
            trace?: string | null;
            hint?: string | null;
        };
        Program: {
            language: components["schemas"]["Language"];
            source: string;
        };
        Progress: {
            task: string;
            bytes_done?: number | null;
            bytes_due?: number | null;
        };
        Prompt: {
            messages: components["schemas"]["Message"][];
            stable_prefix: number;
            max_output_tokens: number;
            temperature: number;
            stop: string[];
            seed?: number | null;
            functions?: components["schemas"]["FunctionSpec"][];
        };
        Provenance: components["schemas"]["Answer"] & {
            computed: boolean;
        };
        Raised: {
            name: string;
            base?: string | null;
            message: string;
        };
        RanCode: {
            status: string;
            message: string;
            compile_result?: components["schemas"]["CommandResult"] | null;
            run_result?: components["schemas"]["CommandResult"] | null;
            executor_pod_name?: string | null;
            files: {
                [key: string]: string;
            };
        };
        Rate: {
            count: number;
            of: number;
            share?: number | null;
            interval?: number[] | null;
        };
        RateRun: {
            rating: components["schemas"]["Rating"];
        };
        Rated: {
            id: string;
            rating: components["schemas"]["Rating"];
            example: boolean;
        };
        Rating: "right" | "wrong";
        RecipeSummary: {
            language: string;
            question: string;
            parameters: {
                [key: string]: string;
            };
            inputs: string[];
            columns: {
                [key: string]: string[];
            };
            questions: [
                string,
                string
            ][];
            needs_a_database: boolean;
        };
        Recipes: {
            recipes: components["schemas"]["NamedRecipe"][];
            unreadable: {
                [key: string]: string;
            };
        };
        Replay: {
            id: string;
            same: boolean;
            recorded: components["schemas"]["Execution"];
            replayed: components["schemas"]["Execution"];
        };
        Reply: {
            text: string;
            finish: components["schemas"]["Finish"];
            usage: components["schemas"]["Usage"];
            function_call?: components["schemas"]["FunctionCall"] | null;
            log_probabilities?: number[];
        };
        Resources: {
            wall_ms: number;
            cpu_ms: number;
            peak_memory_bytes: number;
            compile_ms?: number | null;
        };
        ResponseFormat: {
            type: "text";
        } | {
            type: "json_object";
        } | {
            json_schema: components["schemas"]["NamedSchema"];
            type: "json_schema";
        };
        Review: components["schemas"]["Decided"] & {
            id: string;
            asked_at: string;
            question: string;
            reason: string;
            candidates: components["schemas"]["Candidate"][];
        };
        Reviews: {
            reviews: components["schemas"]["Review"][];
        };
        Rights: {
            scopes?: components["schemas"]["Scope"][];
            requests_per_minute?: number | null;
            concurrency?: number | null;
            budget?: components["schemas"]["Allowance"];
            offer?: components["schemas"]["Offer"];
        };
        Role: "system" | "user" | "assistant" | "tool";
        Ruled: {
            review: components["schemas"]["Review"];
            answer?: components["schemas"]["Answered"] | null;
        };
        RunCode: {
            code: string;
            language: string;
            stdin?: string | null;
            run_timeout?: number | null;
            memory_limit_MB?: number | null;
            files?: {
                [key: string]: string | null;
            };
            fetch_files?: string[];
        };
        RunFlowBody: {
            flow: string;
            name?: string | null;
            set?: {
                [key: string]: unknown;
            };
            type?: components["schemas"]["ValueType"] | null;
            model?: string | null;
            context?: string | null;
            system?: string | null;
            repair?: boolean;
            fresh?: boolean;
            private?: boolean;
            stream?: boolean;
            files?: string[];
            folders?: {
                [key: string]: {
                    [key: string]: string;
                };
            };
            db?: string | null;
            allow_write?: boolean;
            encoding?: string | null;
            sheet?: string[];
            header_row?: number | null;
            date_order?: string | null;
            decimal?: string | null;
            column_type?: {
                [key: string]: string;
            };
            missing?: string[];
            keep_rows?: boolean;
            allow_host?: string[];
            secret?: string[];
            pass_env?: string[];
            mount?: string[];
            tool?: string[];
            browser?: boolean;
            apply?: boolean;
            timeout_ms?: number | null;
            cpu_ms?: number | null;
            memory_bytes?: number | null;
            disk_bytes?: number | null;
            output_bytes?: number | null;
            transfer_bytes?: number | null;
            max_processes?: number | null;
            max_files?: number | null;
            max_rows?: number | null;
            policy?: components["schemas"]["Policy"] | null;
            isolation?: components["schemas"]["Isolation"] | null;
            seed?: number | null;
            plot_format?: string | null;
            schema?: Record<string, never> | null;
            format?: string | null;
            answer_template?: string | null;
            explain?: boolean;
        };
        RunRecipeBody: {
            set?: {
                [key: string]: unknown;
            };
            files?: string[];
            folders?: {
                [key: string]: {
                    [key: string]: string;
                };
            };
            db?: string | null;
            allow_write?: boolean;
            encoding?: string | null;
            sheet?: string[];
            header_row?: number | null;
            date_order?: string | null;
            decimal?: string | null;
            column_type?: {
                [key: string]: string;
            };
            missing?: string[];
            keep_rows?: boolean;
            allow_host?: string[];
            secret?: string[];
            pass_env?: string[];
            mount?: string[];
            tool?: string[];
            browser?: boolean;
            apply?: boolean;
            timeout_ms?: number | null;
            cpu_ms?: number | null;
            memory_bytes?: number | null;
            disk_bytes?: number | null;
            output_bytes?: number | null;
            transfer_bytes?: number | null;
            max_processes?: number | null;
            max_files?: number | null;
            max_rows?: number | null;
            policy?: components["schemas"]["Policy"] | null;
            isolation?: components["schemas"]["Isolation"] | null;
            seed?: number | null;
            plot_format?: string | null;
            schema?: Record<string, never> | null;
            format?: string | null;
            answer_template?: string | null;
            explain?: boolean;
        };
        RunRecord: {
            id: string;
            started_at: string;
            status: string;
            result?: components["schemas"]["TypedValue"] | null;
            usage: components["schemas"]["Usage"];
            timing?: components["schemas"]["Timing"] | null;
            is_right?: boolean | null;
            review?: string | null;
            awaits_apply: boolean;
            writes?: components["schemas"]["WriteStatus"] | null;
            summary: components["schemas"]["Answered"];
            steps: components["schemas"]["Step"][];
        };
        RunSummary: {
            id: string;
            started_at: string;
            owner?: string;
            command: string;
            subject: string;
            status: string;
            result?: string | null;
            is_right?: boolean | null;
            review?: string | null;
        };
        Runs: {
            runs: components["schemas"]["RunSummary"][];
            next?: string | null;
        };
        Runtime: {
            language: string;
            version: string;
            aliases: string[];
        };
        Said: {
            role: string;
            content: string;
        };
        SaveRecipe: {
            run?: string | null;
            session?: string | null;
            name: string;
            force?: boolean;
        };
        Scope: "exec" | "ask" | "runs" | "review" | "metrics";
        SessionState: {
            name: string;
            turns: string[];
            holds: string[];
        };
        SessionSummary: {
            name: string;
            turns: number;
            used_at: string;
        };
        SessionTurn: {
            subject: string;
            was_asked: boolean;
            database?: string | null;
            stdout: string;
            answer?: components["schemas"]["Answered"] | null;
        };
        SessionTurns: {
            title: string;
            turns: components["schemas"]["SessionTurn"][];
            files: components["schemas"]["Source"][];
            is_private: boolean;
        };
        Sessions: {
            sessions: components["schemas"]["Conversation"][];
        };
        Source: {
            origin: string;
            name: string;
            sha256: string;
            format: string;
            file?: string | null;
            tables: components["schemas"]["Table"][];
            side_tables?: components["schemas"]["Table"][];
            members?: components["schemas"]["MemberFile"][];
            notes?: string[];
        };
        SourceFile: {
            name?: string | null;
            content: string;
            encoding?: string | null;
        };
        Speaker: "system" | "developer" | "user" | "assistant" | "tool" | "function";
        Stage: {
            stdout: string;
            stderr: string;
            output: string;
            code?: number | null;
            signal?: string | null;
            message?: string | null;
            status?: string | null;
            cpu_time: number;
            wall_time: number;
            memory: number;
        };
        Stats: {
            all: components["schemas"]["Group"];
            by: components["schemas"]["Breakdown"][];
        };
        Step: {
            job: components["schemas"]["Job"];
            inputs: components["schemas"]["Input"][];
            seed: number;
            abacist_version: string;
            step: "started";
        } | {
            data: components["schemas"]["DataShape"];
            step: "attached";
        } | {
            run: string;
            step: "reused";
        } | {
            step: "was_confirmed";
        } | {
            step: "private";
        } | {
            write: components["schemas"]["Write"];
            step: "changed";
        } | {
            write: components["schemas"]["Write"];
            step: "wrote";
        } | {
            request: components["schemas"]["ExecRequest"];
            step: "writing";
        } | {
            what: string;
            step: "sending";
        } | {
            what: string;
            delivery: components["schemas"]["Delivery"];
            step: "sent";
        } | {
            evidence: components["schemas"]["CommitEvidence"];
            step: "prepared";
        } | {
            what: string;
            step: "held";
        } | {
            request: components["schemas"]["HttpRequest"];
            step: "requested";
        } | {
            call: components["schemas"]["ToolCall"];
            step: "called";
        } | {
            session: string;
            step: "joined";
        } | {
            flow: string;
            step: "planned";
        } | {
            name: string;
            key: string;
            run: string;
            step: "delegated";
        } | {
            name: string;
            run: string;
            status: string;
            usage: components["schemas"]["Usage"];
            step: "concluded";
        } | {
            variant: string;
            step: "assigned";
        } | {
            sample: number;
            approach: string;
            step: "sampled";
        } | {
            sample: number;
            doubts: components["schemas"]["Doubt"][];
            chance: number;
            step: "weighed";
        } | {
            reason: components["schemas"]["Abstention"];
            step: "declined";
        } | {
            tally: components["schemas"]["Tally"];
            step: "voted";
        } | {
            stage: string;
            step: "fell_back";
        } | {
            step: "referred";
        } | {
            run: string;
            step: "reviewed";
        } | {
            language: components["schemas"]["Language"];
            reason: string;
            step: "chose";
        } | {
            warning: string;
            step: "warned";
        } | {
            attempt: number;
            template: components["schemas"]["TemplateId"];
            model: string;
            prompt: components["schemas"]["Prompt"];
            step: "prompted";
        } | {
            reply: components["schemas"]["Reply"];
            cached: boolean;
            elapsed_ms: number;
            step: "replied";
        } | {
            usage: components["schemas"]["Usage"];
            elapsed_ms: number;
            step: "unanswered";
        } | {
            program: components["schemas"]["Program"];
            rule: string;
            step: "extracted";
        } | {
            program: components["schemas"]["Program"];
            changes: string[];
            step: "fixed";
        } | {
            step: "looked";
        } | {
            assumptions: string[];
            step: "assumed";
        } | {
            citations: components["schemas"]["Citation"][];
            step: "cited";
        } | {
            request: components["schemas"]["ExecRequest"];
            execution: components["schemas"]["Execution"];
            step: "executed";
        } | {
            setback: components["schemas"]["AttemptError"];
            step: "rejected";
        } | {
            outcome: components["schemas"]["Outcome"];
            timing: components["schemas"]["Timing"];
            step: "finished";
        };
        StreamOptions: {
            include_usage?: boolean | null;
        };
        Style: "usual" | "script" | "cell";
        Table: {
            name: string;
            sheet?: string | null;
            rows?: number | null;
            columns: components["schemas"]["Column"][];
            notes: string[];
            title?: string | null;
            pages?: number[] | null;
            footnotes?: string[];
            comment?: string | null;
            hints?: string[];
        };
        TableShape: {
            name: string;
            columns: components["schemas"]["ColumnShape"][];
            is_aside?: boolean;
        };
        Tally: {
            candidates: components["schemas"]["Candidate"][];
            samples: number;
            confident: boolean;
            unconfirmed_input?: string | null;
        };
        TemplateId: {
            name: string;
            version: number;
            sha256: string;
        };
        Timing: {
            generation_ms: number;
            execution_ms: number;
            overhead_ms: number;
        };
        Title: {
            title: string;
        };
        ToolCall: {
            tool: string;
            arguments: unknown;
            outcome: Record<string, never>;
        };
        TypedValue: {
            type: components["schemas"]["ValueType"];
            value: unknown;
            text: string;
            approximate?: number | null;
            latex?: string | null;
            fingerprint?: string | null;
            expressions?: components["schemas"]["TypedValue"][];
        };
        Undone: {
            undone?: string | null;
        };
        Upload: {
            id: string;
            name: string;
            bytes: number;
            created_at: string;
        };
        Usage: {
            model_calls: number;
            input_tokens: number;
            cached_input_tokens: number;
            cache_write_tokens: number;
            output_tokens: number;
            cost_usd?: number | null;
        };
        ValueType: "integer" | "number" | "decimal" | "boolean" | "text" | "date" | "list" | "table" | "json" | "expression";
        Working: {
            line: number;
            name: string;
            text: string;
        };
        Write: "staged" | "begun" | "committing" | "committed" | "partial" | "not_made" | "unknown";
        WriteStatus: "made" | "not_made" | "partly_made" | "unknown";
    };
    responses: never;
    parameters: never;
    requestBodies: never;
    headers: never;
    pathItems: never;
}
export type $defs = Record<string, never>;
export interface operations {
    ask: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["AskBody"];
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Answered"];
                    "text/event-stream": unknown;
                };
            };
        };
    };
    exec: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["ExecBody"];
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Executed"];
                    "text/event-stream": unknown;
                };
            };
        };
    };
    reply_to_call: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["CallReply"];
            };
        };
        responses: {
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
        };
    };
    submit_job: {
        parameters: {
            query?: never;
            header?: {
                "Idempotency-Key"?: string | null;
            };
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["JobBody"];
            };
        };
        responses: {
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["JobState"];
                };
            };
        };
    };
    show_job: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["JobState"];
                };
            };
        };
    };
    cancel_job: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["JobState"];
                };
            };
        };
    };
    list_files: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Files"];
                };
            };
        };
    };
    upload_file: {
        parameters: {
            query?: {
                name?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/octet-stream": unknown;
                "multipart/form-data": {
                    file: string;
                };
            };
        };
        responses: {
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Upload"];
                };
            };
        };
    };
    show_file: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Upload"];
                };
            };
        };
    };
    delete_file: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
        };
    };
    download_file: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/octet-stream": unknown;
                };
            };
        };
    };
    inspect: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["InspectBody"];
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Inspection"];
                };
            };
        };
    };
    list_glossary: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Glossary"];
                };
            };
        };
    };
    add_glossary_entry: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["NewEntryBody"];
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["GlossaryEntry"];
                };
            };
        };
    };
    remove_glossary_entry: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
        };
    };
    list_sessions: {
        parameters: {
            query?: {
                q?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Sessions"];
                };
            };
        };
    };
    name_a_session: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["NewSession"];
                };
            };
        };
    };
    show_session: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                name: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SessionState"];
                };
            };
        };
    };
    delete_session: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                name: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
        };
    };
    fork_session: {
        parameters: {
            query?: {
                to?: string;
            };
            header?: never;
            path: {
                name: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["NewSession"];
                };
            };
        };
    };
    undo_turn: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                name: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Undone"];
                };
            };
        };
    };
    set_title: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                name: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Title"];
            };
        };
        responses: {
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
        };
    };
    list_turns: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                name: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SessionTurns"];
                };
            };
        };
    };
    download_session_report: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                name: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "text/html": unknown;
                };
            };
        };
    };
    list_recipes: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Recipes"];
                };
            };
        };
    };
    save_recipe: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["SaveRecipe"];
            };
        };
        responses: {
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["NamedRecipe"];
                };
            };
        };
    };
    show_recipe: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                name: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["NamedRecipe"];
                };
            };
        };
    };
    delete_recipe: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                name: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
        };
    };
    run_recipe: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                name: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["RunRecipeBody"];
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Executed"];
                };
            };
        };
    };
    inspect_for_recipe: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                name: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["InspectBody"];
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Inspection"];
                };
            };
        };
    };
    download_recipe: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                name: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/toml": unknown;
                };
            };
        };
    };
    run_flow: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["RunFlowBody"];
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Answered"];
                    "text/event-stream": unknown;
                };
            };
        };
    };
    list_runs: {
        parameters: {
            query?: {
                limit?: number;
                before?: string;
                q?: string;
                command?: string;
                status?: string;
                rating?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Runs"];
                };
            };
        };
    };
    show_run: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["RunRecord"];
                };
            };
        };
    };
    download_result: {
        parameters: {
            query?: {
                format?: string;
            };
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "*/*": unknown;
                };
            };
        };
    };
    export_result: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Export"];
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "*/*": unknown;
                };
            };
        };
    };
    download_report: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "text/html": unknown;
                };
            };
        };
    };
    download_artifact: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
                name: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "*/*": unknown;
                };
            };
        };
    };
    replay_run: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Replay"];
                };
            };
        };
    };
    apply_run: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Applied"];
                };
            };
        };
    };
    rate_run: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["RateRun"];
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Rated"];
                };
            };
        };
    };
    clear_rating: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
        };
    };
    list_reviews: {
        parameters: {
            query?: {
                all?: boolean;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Reviews"];
                };
            };
        };
    };
    show_review: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Review"];
                };
            };
        };
    };
    decide_review: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Decide"];
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Ruled"];
                };
            };
        };
    };
    reopen_review: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Review"];
                };
            };
        };
    };
    try_program: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Program"];
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Executed"];
                };
            };
        };
    };
    stats: {
        parameters: {
            query?: {
                since?: string;
                by?: "model" | "language" | "template" | "variant" | "day";
                evals?: boolean;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Stats"];
                };
            };
        };
    };
    list_evals: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Evals"];
                };
            };
        };
    };
    compare_evals: {
        parameters: {
            query: {
                a: string;
                b: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Comparison"];
                };
            };
        };
    };
    about: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["About"];
                };
            };
        };
    };
    metrics: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/openmetrics-text": unknown;
                };
            };
        };
    };
    chat_completions: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["ChatRequest"];
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Completion"];
                    "text/event-stream": unknown;
                };
            };
        };
    };
    list_models: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Models"];
                };
            };
        };
    };
    run_code: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["RunCode"];
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["RanCode"];
                };
            };
        };
    };
    execute_cell: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Cell"];
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/x-ndjson": unknown;
                };
            };
        };
    };
    list_contexts: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["CodeContext"][];
                };
            };
        };
    };
    create_context: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["NewContext"];
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["CodeContext"];
                };
            };
        };
    };
    remove_context: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
        };
    };
    restart_context: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                id: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
        };
    };
    execute_files: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["ExecuteFiles"];
            };
        };
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ExecutedFiles"];
                };
            };
        };
    };
    list_runtimes: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Runtime"][];
                };
            };
        };
    };
    health: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Health"];
                };
            };
        };
    };
}
