from icl_dro.tabular.command.main import main

if __name__ == "__main__":
    main()
