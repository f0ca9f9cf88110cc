from icl_dro.tabular.command import main

if __name__ == "__main__":
    main()
